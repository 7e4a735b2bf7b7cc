"""The service's pages in a real browser."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

import quantsat
from tests.app.inputs import LONGER, write_model
from tests.app.servers import Server

pytestmark = pytest.mark.slow

PHONE, DESKTOP = 375, 1280
MARKUP = "<img src=x onerror=alert(1)>"

expect.set_options(timeout=30_000)


class Visitor:
    """Uses a page with the mouse alone, or the keyboard alone."""

    def __init__(self, page, server, by_keyboard):
        self.page, self.server, self.by_keyboard = page, server, by_keyboard

    def open(self, path=""):
        self.page.goto(self.server.url + path)
        if "tokens" in self.server.settings:
            self.sign_in("team-secret")

    def sign_in(self, token):
        self.type("Token", token)
        self.press(self.page.get_by_role("button", name="Sign in"))

    def reach(self, control):
        expect(control).to_be_visible()
        if not self.by_keyboard:
            return control.click()
        for _ in range(400):
            if control.evaluate("(it) => it === document.activeElement"):
                return None
            self.page.keyboard.press("Tab")
        raise AssertionError(f"the keyboard cannot reach {control}")

    def press(self, control):
        self.reach(control)
        if self.by_keyboard:
            self.page.keyboard.press("Enter")

    def type(self, label, text):
        self.reach(self.page.get_by_label(label, exact=True))
        self.page.keyboard.press("Control+A")
        self.page.keyboard.type(text)

    def pick(self, label, *files):
        with self.page.expect_file_chooser() as chooser:
            self.press(self.page.get_by_label(label, exact=True))
        chooser.value.set_files(files)

    def start(self, model, samples, **demands):
        self.pick("Model", *model if isinstance(model, list) else [model])
        self.pick("Samples", samples)
        for label, text in demands.items():
            self.type(label.replace("_", " "), text)
        self.press(self.page.get_by_role("button", name="Quantize"))

    def download(self, job):
        with self.page.expect_download() as download:
            self.press(job.get_by_role("button", name="Download"))
        return download.value

    def assert_nothing_sticks_out(self):
        width = self.page.viewport_size["width"]
        assert self.page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("guarded"), tokens="team:team-secret,other") as server:
        yield server


@pytest.fixture
def visit(browser, server, guarded):
    """A script's error, a broken policy or a request to anywhere else fails the test."""
    context, faults = browser.new_context(), []

    def new_visitor(width=DESKTOP, by_keyboard=False, with_tokens=False):
        page, service = context.new_page(), guarded if with_tokens else server
        page.set_viewport_size({"width": width, "height": 800})
        own = (service.url, f"blob:{service.url}", "data:")
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("filechooser", lambda _: None)
        return Visitor(page, service, by_keyboard)

    yield new_visitor
    context.close()
    assert faults == []


@pytest.fixture(
    params=[
        pytest.param((width, by_keyboard, tokens), id=f"{width} px, {hands}, {access}")
        for width in (PHONE, DESKTOP)
        for by_keyboard, hands in enumerate(["mouse", "keyboard"])
        for tokens, access in enumerate(["open", "tokens"])
    ]
)
def visitor(request, visit):
    return visit(*request.param)


@pytest.fixture
def seed(request):
    """Another for each test, so that none is answered by an earlier one's job."""
    return 1000 + request.session.items.index(request.node)


def test_from_an_upload_past_a_conflict_to_the_download_and_the_report(visitor, tmp_path, seed):
    page = visitor.page
    model, samples = write_model(tmp_path, seed)
    model = model.rename(model.with_name(f"{MARKUP}{'x' * 80}{seed}.onnx"))
    visitor.open()
    visitor.start(model, samples, Max_size="tiny")
    expect(page.locator("#form-error")).to_contain_text("max_size: expected a size")
    expect(page.get_by_label("Max size")).to_be_focused()
    visitor.type("Max size", "1kB")
    visitor.press(page.get_by_role("button", name="Quantize"))

    job = page.locator(".job", has_text=model.name).first
    expect(job.locator(".demands")).to_have_text("--max-size 1kB")
    offer = job.get_by_role("button", name="Run with --max-size")
    nearest = offer.inner_text().split()[-1]
    visitor.press(offer)
    expect(job.locator(".state")).to_have_text("succeeded")
    visitor.assert_nothing_sticks_out()

    report = quantsat.quantize(model, tmp_path / "here.onnx", samples=samples, max_size=nearest)
    expect(job.locator(".figures")).to_contain_text(f"{report.sqnr_db:.1f} dB")
    saved = visitor.download(job)
    assert saved.path().read_bytes() == (tmp_path / "here.onnx").read_bytes()
    assert saved.suggested_filename.endswith(f"{seed}.quantized.onnx")

    visitor.press(job.get_by_role("link", name="Report"))
    expect(page.locator("#demands")).to_contain_text(f"--max-size {nearest}")
    visitor.type("Filter layers", "fc1")
    expect(page.locator("#shown")).to_have_text("1 of 4 layers")
    visitor.assert_nothing_sticks_out()
    page.go_back()
    expect(job.locator(".state")).to_have_text("succeeded")


def test_a_job_shows_its_progress_and_can_be_cancelled(visitor, tmp_path, seed):
    visitor.server.await_quiet()
    visitor.open()
    visitor.start(*write_model(tmp_path, seed, LONGER))
    visitor.page.wait_for_event("response", lambda answer: answer.status == 202)
    visitor.server.hold_job()
    job = visitor.page.locator(".job").first
    expect(job.locator(".step")).to_contain_text("%")
    visitor.press(job.get_by_role("button", name="Cancel"))
    expect(job.locator(".state")).to_have_text("cancelled")
    expect(job).to_be_focused()
    assert visitor.server.http.get("/v1/jobs").json()["jobs"][0]["state"] == "cancelled"


def test_a_call_can_be_tried_in_the_documentation(visitor):
    visitor.open("/docs")
    call = visitor.page.locator("#operations-about-get_owner")
    visitor.press(call.get_by_role("button").first)
    visitor.press(call.get_by_role("button", name="Execute"))
    owner = "team" if "tokens" in visitor.server.settings else "default"
    expect(call.locator(".live-responses-table")).to_contain_text(f'"name": "{owner}"')
    visitor.assert_nothing_sticks_out()


def test_data_files_and_a_target_file_go_along_and_can_be_deleted(visit, tmp_path):
    model, samples = write_model(tmp_path, 30, save_as_external_data=True, location="weights")
    (target := tmp_path / "own.yaml").write_text("name: own\nextends: onnxruntime\n")
    visitor = visit(with_tokens=True)
    page = visitor.page
    page.goto(visitor.server.url)
    visitor.sign_in("other")
    expect(page.locator("#no-jobs")).to_be_visible()
    visitor.pick("Your own target file", target)
    visitor.press(page.get_by_text("More demands", exact=True))
    visitor.start([tmp_path / "weights", model], samples, Pin="fc0=float\n\nfc1=w8\n")
    options = {"target": target, "pin": ["fc0=float", "fc1=w8"]}
    quantsat.quantize(model, tmp_path / "here.onnx", samples=samples, **options)
    saved = visitor.download(page.locator(".job"))
    assert saved.path().read_bytes() == (tmp_path / "here.onnx").read_bytes()

    visitor.press(page.get_by_text("Stored files"))
    for count in range(5, 0, -1):
        expect(page.locator("#blobs li")).to_have_count(count)
        page.get_by_role("button", name="Delete").first.click()
    expect(page.locator("#usage")).to_contain_text("0 B of")
    visitor.press(page.get_by_role("button", name="Download"))
    expect(page.locator(".job .error")).to_contain_text("there is no blob")


def test_older_jobs_and_curves_are_listed_too(visit, reference):
    visitor = visit()
    page, server = visitor.page, visitor.server
    quantsat.tradeoff(reference.model, samples=reference.samples, server=server.url, work_limit=7)
    for number in range(20):
        server.submit(b"broken %d" % number)
    visitor.open()
    visitor.press(page.get_by_role("button", name="Older"))
    visitor.press(page.locator(".job").first.get_by_text("Predicted by size"))
    expect(page.locator(".job td").first).to_be_visible()
    visitor.press(page.get_by_role("button", name="Newer"))
    expect(page.locator(".job").first.locator(".error")).to_contain_text("not an ONNX model")


def test_a_link_to_a_report_asks_for_a_token_and_shows_it_only_to_its_owner(visit, reference):
    visitor = visit(with_tokens=True)
    page, server = visitor.page, visitor.server
    id = server.finish(server.submit(reference.model, reference.samples))["id"]
    page.goto(f"{server.url}/v1/quantizations/{id}/report.html")
    visitor.sign_in("wrong")
    expect(page.locator("#token-error")).to_contain_text("does not know this token")
    visitor.sign_in("other")
    expect(page.locator("#trouble")).to_contain_text("there is no quantization job")
    visitor.press(page.get_by_role("button", name="Sign out"))
    visitor.sign_in("team-secret")
    expect(page.get_by_role("heading", level=1)).to_have_text("Quantization report for model.onnx")


@pytest.mark.parametrize("with_tokens", [False, True])
def test_another_sites_page_cannot_call_the_service_but_may_link_to_it(
    visit, tmp_path, reference, with_tokens
):
    visitor = visit(with_tokens=with_tokens)
    server = visitor.server
    id = server.finish(server.submit(reference.model, reference.samples))["id"]
    visitor.open()
    expect(visitor.page.locator(".job").first).to_be_visible()
    before = server.http.get("/v1/owner").json()
    link = f"{server.url}/v1/quantizations/{id}/report.html"
    (tmp_path / "index.html").write_text(f'<a href="{link}">Report</a>')
    serve_folder = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), serve_folder) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        page = visitor.page.context.new_page()
        page.goto(f"http://127.0.0.1:{site.server_port}")
        outcomes = page.evaluate(
            """(url) => Promise.allSettled([
                fetch(`${url}/v1/jobs`, { credentials: "include" }),
                fetch(`${url}/v1/jobs`, { headers: { Authorization: "Bearer team-secret" } }),
                fetch(`${url}/v1/blobs`, { method: "POST", mode: "no-cors", body: "planted" }),
            ]).then((all) => all.map(({ status }) => status))""",
            server.url,
        )
        page.get_by_role("link").click()
        if with_tokens:
            Visitor(page, server, by_keyboard=False).sign_in("team-secret")
        expect(page.locator("#noisiest")).to_be_visible()
        page.close()
        site.shutdown()
    assert outcomes[:2] == ["rejected"] * 2
    assert server.http.get("/v1/owner").json() == before
