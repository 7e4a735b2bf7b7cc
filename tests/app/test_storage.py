import time

import pytest

from quantsat.app.settings import load_settings
from quantsat.app.storage import Storage, claim_scratch
from tests.app.servers import sha256


@pytest.fixture
def storage():
    settings = load_settings()
    with claim_scratch(settings.home) as scratch:
        storage = Storage(settings, scratch)
        storage.create_tables()
        yield storage
        storage.database.dispose()


def store(storage, data):
    (storage.scratch / "draft").write_bytes(data)
    storage.store(sha256(data), storage.scratch / "draft")
    return sha256(data)


def test_only_blobs_that_are_neither_needed_nor_used_of_late_are_removed(storage):
    _, needed, renewed = (store(storage, data) for data in (b"old", b"needed", b"renewed"))
    cutoff = time.time()
    storage.keep(renewed)
    new = store(storage, b"new")
    storage.remove_blobs(unused_since=cutoff, spared={needed})
    assert set(storage.blobs.digests()) == {needed, renewed, new}


def test_a_blob_that_the_database_never_saw_gets_a_whole_period_and_other_files_stay(storage):
    folder = load_settings().home / "blobs/v1"
    for name in sha256(b""), "notes.txt":
        (folder / name).touch()
    storage.remove_blobs(unused_since=time.time(), spared=())
    assert storage.blobs.size(sha256(b"")) == 0
    storage.remove_blobs(unused_since=time.time(), spared=())
    assert [file.name for file in folder.iterdir()] == ["notes.txt"]


def test_a_scratch_folder_is_never_shared_and_is_emptied_for_its_next_holder(tmp_path):
    with claim_scratch(tmp_path) as first:
        (first / "left behind").touch()
        with claim_scratch(tmp_path) as second:
            assert second != first
        assert (first / "left behind").exists()
    with claim_scratch(tmp_path) as again:
        assert (again, list(again.iterdir())) == (first, [])
