import pytest

from quantsat.solver.backends.litert import runtime
from quantsat.solver.verify import trial


@pytest.fixture
def in_one_process(monkeypatch):
    """Other processes guard against crashes and measure loading, which is most of the time here."""
    monkeypatch.setattr(runtime, "crashes", lambda *_, **__: False)
    monkeypatch.setattr(trial, "_measure_loading", lambda *_: None)
