import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from quantsat.app.blobs import Blob
from quantsat.app.errors import ServiceError
from quantsat.app.home import claim_scratch, sweep_scratch
from quantsat.app.settings import Settings
from quantsat.app.storage import Storage
from tests.app.servers import sha256


@pytest.fixture
def storage():
    settings = Settings(blob_quota=100)
    with claim_scratch(settings.home) as scratch:
        storage = Storage(settings, scratch)
        storage.database.create_tables()
        yield storage
        storage.database.engine.dispose()


def store(storage, data, owner="default"):
    blob = Blob(owner, sha256(data))
    (storage.scratch / blob.digest).write_bytes(data)
    storage.store(blob, storage.scratch / blob.digest, within_quota=True)
    return blob


def test_only_blobs_that_are_neither_needed_nor_used_of_late_are_removed(storage):
    _, needed, renewed = (store(storage, data) for data in (b"old", b"needed", b"renewed"))
    for data in b"needed", b"renewed":
        store(storage, data, owner="another")
    cutoff = time.time()
    storage.keep(renewed)
    new = store(storage, b"new", owner="another")
    storage.remove_blobs(unused_since=cutoff, spared={needed})
    assert set(storage.blobs.all()) == {needed, renewed, new}
    assert storage.used_bytes("another") == len(b"new")


def test_a_blob_that_the_database_never_saw_gets_a_whole_period_and_other_files_stay(storage):
    folder = Settings().home / "blobs/v1"
    for name in sha256(b"1"), "notes.txt", f"copy of {sha256(b'1')}":
        (folder / name).write_text("1")
    storage.remove_blobs(unused_since=time.time(), spared=())
    assert storage.used_bytes("default") == 1
    storage.remove_blobs(unused_since=time.time(), spared=())
    assert sorted(file.name[:4] for file in folder.iterdir()) == ["copy", "note"]


def test_uploads_at_the_same_moment_stay_within_the_quota(storage):
    def attempt(number):
        with suppress(ServiceError):
            store(storage, bytes([number]) * 30)

    with ThreadPoolExecutor(12) as threads:
        list(threads.map(attempt, range(12)))
    assert (len(list(storage.blobs.all())), storage.used_bytes("default")) == (3, 90)


def test_a_scratch_folder_is_never_shared_and_is_emptied_for_its_next_holder(tmp_path):
    with claim_scratch(tmp_path) as first:
        (first / "left behind").touch()
        with claim_scratch(tmp_path) as second:
            assert second != first
        assert (first / "left behind").exists()
    with claim_scratch(tmp_path) as again:
        assert (again, list(again.iterdir())) == (first, [])


def test_a_scratch_folder_that_nobody_claims_again_is_swept(tmp_path):
    with claim_scratch(tmp_path) as live:
        with claim_scratch(tmp_path) as dead:
            for folder in live, dead:
                (folder / "model.onnx").touch()
        sweep_scratch(tmp_path)
        assert list(tmp_path.rglob("*.onnx")) == [live / "model.onnx"]
