import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """Keep every test away from the user's own database and cache."""
    monkeypatch.setenv("QUANTSAT_HOME", str(tmp_path_factory.mktemp("home")))
