"""What can be known about a switch's conditions before the program runs."""

import re
from functools import lru_cache

from quantsat.ir.dialects.hal_conditions import ALWAYS, NEVER, AllOf, AnyOf, Condition, DeviceId


def simplified(condition: Condition) -> Condition:
    if not isinstance(condition, AnyOf | AllOf):
        return condition
    kind = type(condition)
    neutral, decisive = (NEVER, ALWAYS) if kind is AnyOf else (ALWAYS, NEVER)
    members: dict[Condition, None] = {}
    for member in map(simplified, condition.members):
        if member == decisive:
            return decisive
        if isinstance(member, kind):
            members |= dict.fromkeys(member.members)
        elif member != neutral:
            members[member] = None
    return kind(tuple(members)) if len(members) > 1 else next(iter(members), neutral)


def decided(condition: Condition, device_id: str) -> Condition:
    """The condition with each test of the id replaced by its answer."""
    match condition:
        case DeviceId(glob):
            return ALWAYS if _matcher(glob, wild=False).fullmatch(device_id) else NEVER
        case AnyOf(members) | AllOf(members):
            return type(condition)(tuple(decided(member, device_id) for member in members))
    return condition


def alternatives(condition: Condition) -> set[Condition | frozenset[Condition]]:
    """The ways to meet a simplified condition, in a form that does not depend on their order."""
    members = condition.members if isinstance(condition, AnyOf) else (condition,)
    return {frozenset(each.members) if isinstance(each, AllOf) else each for each in members}


def size(condition: Condition) -> int:
    return sum(map(size, condition.members)) if isinstance(condition, AnyOf | AllOf) else 1


def may_overlap(first: Condition, second: Condition) -> bool:
    """False only if no device can meet both."""
    for one, other in (first, second), (second, first):
        if isinstance(one, AnyOf):
            return any(may_overlap(member, other) for member in one.members)
    for one, other in (first, second), (second, first):
        if isinstance(one, AllOf):
            return all(may_overlap(member, other) for member in one.members)
    if isinstance(first, DeviceId) and isinstance(second, DeviceId):
        return _globs_overlap(first.glob, second.glob)
    return True


def _globs_overlap(first: str, second: str) -> bool:
    for fixed, other in (first, second), (second, first):
        if "*" not in fixed:
            return bool(_matcher(other, wild=True).fullmatch(fixed))
    # A star on each side can absorb all that the other side has between its ends.
    one, two = first.split("*"), second.split("*")
    ends = [*zip(one[0], two[0], strict=False), *zip(one[-1][::-1], two[-1][::-1], strict=False)]
    return all(a == b or "?" in (a, b) for a, b in ends)


@lru_cache(maxsize=4096)
def _matcher(glob: str, wild: bool) -> re.Pattern[str]:
    """With `wild`, a `?` in the matched text stands for any character too."""
    literal = r"[{}?]" if wild else "{}"
    first, *rest = [
        "".join("." if char == "?" else literal.format(re.escape(char)) for char in part)
        for part in glob.split("*")
    ]
    # The earliest place for each middle part is the best, so there is no need to backtrack.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return re.compile(f"{first}{middle}.*{rest[-1]}" if rest else first, re.DOTALL)
