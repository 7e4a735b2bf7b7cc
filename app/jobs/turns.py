"""Owners take turns, by start-time fair queueing. The engine runs the lowest turn first.

Each of an owner's runs has a later turn than its last. One who has been away joins at the turn
that is being served, and so is neither ahead for having waited, nor behind another's backlog.
"""

from collections.abc import Sequence

from quantsat.app.jobs.engine import Entry
from quantsat.app.jobs.ledger import Ledger


def next_turn(owner: str, unfinished: Sequence[Entry], ledger: Ledger) -> int:
    if running := [entry.turn for entry in unfinished if entry.state == "running"]:
        served = max(running)
    elif unfinished:
        served = min(entry.turn for entry in unfinished)
    else:
        served = ledger.last_turn()
    return max(served, ledger.last_turn(owner) + 1)
