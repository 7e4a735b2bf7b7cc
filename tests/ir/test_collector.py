import gc
import weakref

from quantsat.ir import collector
from quantsat.ir.collector import collector_paused


class Cycle:
    def __init__(self):
        self.parts = [[self] for _ in range(20_000)]


def test_what_was_never_scanned_is_still_freed_in_time(monkeypatch):
    monkeypatch.setattr(collector, "_MOST_UNSCANNED", 50_000)
    made = []
    for _ in range(20):
        with collector_paused():
            made.append(weakref.ref(Cycle()))
    assert gc.isenabled()
    assert sum(each() is not None for each in made) <= 4


def test_a_programs_own_freeze_stays():
    gc.freeze()
    try:
        with collector_paused():
            Cycle()
        assert gc.get_freeze_count() > 0
    finally:
        gc.unfreeze()
