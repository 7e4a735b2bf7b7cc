"""A service that teams share: what each sees, holds and waits for."""

import os
import random
import re
import stat
from pathlib import Path

import pytest

import quantsat
from quantsat.app import client
from tests.app.inputs import write_model
from tests.app.servers import Server, Worker, sha256, wait_for

TOKENS = "vision:v1,vision:v2,speech:s1,default:d1,bare"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("shared") / "home", tokens=TOKENS) as server:
        yield server


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    """No worker, and little room."""
    with Server(tmp_path_factory.mktemp("idle"), tokens=TOKENS, jobs=0, blob_quota=1000) as server:
        yield server


def probes(document, digest, id, own_model):
    """A call to every route, with the digest and the job's id wherever it takes one."""
    module = {"version": 1, "ops": []}
    holding = module | {"resources": {"weights": {"blob": digest}}}
    step = {"name": "infer-quantized-types", "options": {"target": digest}}
    jobs = [{"model": digest}, {"model": own_model, "samples": digest}]
    jobs += [{"model": own_model, "external_data": {"weights": digest}}]
    jobs += [{"model": own_model, "options": {name: digest}} for name in ("target", "profile")]
    bodies = {
        "/v1/quantizations": jobs,
        "/v1/tradeoffs": jobs,
        "/v1/pipeline": [{"module": module, "passes": [step]}, {"module": holding, "passes": []}],
        "/v1/passes/infer-quantized-types": [
            {"module": module, "options": step["options"]},
            {"module": holding},
        ],
    }
    for template, methods in document["paths"].items():
        path = template.format(sha256=digest, id=id)
        for method in methods if template != "/metrics" else ():
            if method == "post" and template != "/v1/blobs":
                yield from (
                    (method, path, body) for body in bodies.get(path, [{"module": holding}])
                )
            elif method != "post":
                yield method, path, None


@pytest.mark.parametrize(("keeper", "prier"), [("v1", "d1"), ("d1", "bare")])
def test_no_route_tells_one_owner_anything_of_anothers(shared, tmp_path, keeper, prier):
    """Whatever the prier asks about the keeper's things, it hears as if they did not exist."""
    dice = random.Random(keeper)
    keeper, prier = shared.seen_by(keeper), shared.seen_by(prier)
    document = prier.http.get("/openapi.json").json()
    own_model = prier.upload(b"the prier's own")

    def hear(digest, id):
        calls = list(probes(document, digest, id, own_model))
        order = dice.sample(range(len(calls)), len(calls))
        answers = {at: prier.http.request(*calls[at][:2], json=calls[at][2]) for at in order}
        return [
            (answer.status_code, re.sub(f'{digest}|{id}|"used":"[^"]*"', "…", answer.text))
            for _, answer in sorted(answers.items())
        ]

    in_vain = hear(dice.randbytes(32).hex(), f"quantization-{dice.randbytes(16).hex()}-1")
    assert {200, 404, 422} == {status for status, _ in in_vain}
    assert sum("there is no blob …" in text for _, text in in_vain) > 18

    inputs = write_model(tmp_path, seed=dice.randrange(100, 10**6))
    target = keeper.upload(b"name: secret\nextends: fxpmath\n")
    ids = [keeper.submit(*inputs), keeper.submit(*inputs), keeper.submit(b"broken")]
    result = keeper.result(ids[0])
    jobs = [keeper.finish(id) for id in ids]
    digests = [target, sha256(result), *(sha256(file.read_bytes()) for file in inputs)]
    for digest, id in zip(digests, [*ids, ids[0]], strict=True):
        assert hear(digest, id) == in_vain
    assert [keeper.job(id) for id in ids] == jobs
    assert all(keeper.http.head(f"/v1/blobs/{digest}").is_success for digest in digests)
    assert not re.search("|".join(["vision", "default", *ids]), prier.http.get("/metrics").text)


def test_the_same_request_of_another_owner_shares_neither_run_nor_analysis(shared, tmp_path):
    inputs = write_model(tmp_path, seed=20)
    vision, colleague, speech = map(shared.seen_by, ("v1", "v2", "s1"))
    model = vision.result(id := vision.submit(*inputs))
    assert colleague.submit(*inputs) == id
    analyses = len(list(shared.home.glob("cache/**/analysis/*")))
    assert speech.result(other := speech.submit(*inputs)) == model
    assert shared.events("job started")[-1]["job"] == other != id
    assert len(list(shared.home.glob("cache/**/analysis/*"))) == analyses + 1
    speech.http.delete(f"/v1/blobs/{sha256(model)}").raise_for_status()
    assert colleague.result(id) == model


def test_all_under_the_home_is_closed_to_other_users(shared, reference):
    shared.result(shared.submit(reference.model, reference.samples))
    modes = {stat.S_IMODE(path.stat().st_mode) for path in [shared.home, *shared.home.rglob("*")]}
    assert modes == {0o600, 0o700}


def test_each_owner_has_a_quota_and_makes_room_by_deleting(idle):
    def send(owner, data):
        return owner.http.put(f"/v1/blobs/{sha256(data)}", content=iter([data]))

    speech, first, second = idle.seen_by("s1"), os.urandom(600), os.urandom(600)
    assert [send(speech, each).status_code for each in (first, first, second)] == [201, 201, 413]
    assert "quota of 1,000" in speech.http.post("/v1/blobs", content=second).json()["detail"]
    assert send(idle.seen_by("bare"), second).is_success
    owner = {"name": "speech", "blob_bytes": 600, "blob_quota": 1000}
    assert speech.http.get("/v1/owner").json() == owner
    (listed,) = speech.http.get("/v1/blobs").json()["blobs"]

    id = speech.submit(first)
    refused = speech.http.delete(f"/v1/blobs/{listed['digest']}")
    assert (refused.status_code, id in refused.json()["detail"]) == (409, True)
    speech.http.delete(f"/v1/quantizations/{id}")
    speech.http.delete(f"/v1/blobs/{listed['digest']}").raise_for_status()
    assert send(speech, second).is_success


def test_the_lack_of_a_worker_shows_and_ends_a_build(idle, cli, monkeypatch, caplog):
    monkeypatch.setattr(client, "_NO_WORKER_SECONDS", 0.2)
    monkeypatch.setenv("QUANTSAT_TOKEN", "d1")
    model, _ = write_model(Path("tiny"), widths=(4, 4))
    with pytest.raises(quantsat.ServiceError, match="no live worker"):
        quantsat.quantize(model, "out.onnx", server=idle.url)
    assert caplog.messages == ["quantsat: the service has no live worker; waiting"]
    (job,) = idle.seen_by("d1").http.get("/v1/jobs").json()["jobs"]
    assert (job["state"], job["waiting_for"]) == ("queued", "worker")
    assert idle.metric("quantsat_workers") == 0


def test_owners_take_turns(idle):
    def submit(token, count):
        return [idle.seen_by(token).submit(os.urandom(4)) for _ in range(count)]

    many, some, one = submit("v1", 5), submit("s1", 2), submit("bare", 1)
    with Worker(idle.home) as worker:
        wait_for(lambda: idle.metric("quantsat_workers") == 1)
        idle.await_quiet()
        worker.process.terminate()
        wait_for(lambda: idle.metric("quantsat_workers") == 0, seconds=30)
    ours = many + some + one
    started = [each["owner"] for each in worker.events("job started") if each["job"] in ours]
    assert len(set(started[:3])) == 3
    assert sorted(started[3:5]) == ["speech", "vision"]


def test_an_owner_who_comes_late_is_next_but_cannot_starve_the_others(shared, tmp_path):
    vision, speech, bare = map(shared.seen_by, ("v1", "s1", "bare"))
    shared.await_quiet()
    before = len(shared.events("job started"))
    vision.submit(*write_model(tmp_path, seed=21, widths=(256, 256, 256)))
    child = shared.hold_job()
    for owner, count in (vision, 3), (speech, 3), (bare, 1):
        for _ in range(count):
            owner.submit(os.urandom(4))
    child.resume()
    shared.await_quiet()
    started = [each["owner"][:5] for each in shared.events("job started")[before:]]
    rounds = [sorted(started[a:b]) for a, b in ((1, 3), (3, 5), (5, 7), (7, 8))]
    assert rounds == [["speec", "token"], ["speec", "visio"], ["speec", "visio"], ["visio"]]
