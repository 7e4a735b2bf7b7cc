from fnmatch import fnmatchcase
from itertools import product
from textwrap import indent

import pytest

from quantsat.ir.dialects.hal_conditions import DeviceId
from quantsat.ir.passes.hal.conditions import may_overlap
from tests.ir.passes.hal.checks import becomes, canonicalize, function, stays

ALWAYS = "#hal.match.always"
FEATURE = '#hal.device.match.feature<"f16">'


def id_(glob):
    return f'#hal.device.match.id<"{glob}">'


def any_(*members):
    return f"#hal.match.any<[{', '.join(members)}]>"


def all_(*members):
    return f"#hal.match.all<[{', '.join(members)}]>"


VULKAN, CUDA, METAL = id_("vulkan*"), id_("cuda*"), id_("metal")


def switch_of(cases, result="", type=""):
    """A case is a condition and its body."""
    conditions = ", ".join(condition for condition, _ in cases)
    bodies = indent("\n---\n".join(body for _, body in cases), "  ")
    return f"{result}hal.device.switch %device {{conditions = [{conditions}]}}{type}\n{bodies}\n"


def switch(*cases):
    """A switch without results. A case is a condition and the name of its one op, if any."""
    return switch_of([(when, f"{name and f'test.{name}'}\nhal.return") for when, name in cases])


def choice(*cases):
    """A switch that yields the operand of the case that matches."""
    return switch_of([(when, f"hal.return {value}") for when, value in cases], "%r = ", " : index")


def test_equal_neighbours_merge():
    becomes(switch((VULKAN, "x"), (FEATURE, "x")), switch((any_(VULKAN, FEATURE), "x")))
    stays(switch((VULKAN, "x"), (FEATURE, "y")))


def test_bodies_are_equal_whatever_their_own_names():
    body = "%{0} = test.x : i8\n%{0}2 = test.y %{0}, %i : i8\nhal.return\n"
    becomes(
        switch_of([(VULKAN, body.format("p")), (CUDA, body.format("q"))]),
        switch_of([(any_(VULKAN, CUDA), body.format("p"))]),
    )
    stays(choice((VULKAN, "%i"), (CUDA, "%j")) + "test.use %r")


def test_equal_cases_merge_across_one_for_other_devices():
    becomes(
        switch((VULKAN, "x"), (CUDA, "y"), (METAL, "x")),
        switch((any_(VULKAN, METAL), "x"), (CUDA, "y")),
    )


@pytest.mark.parametrize("between", [id_("m?t*"), id_("*l"), FEATURE])
def test_equal_cases_stay_apart_if_one_between_could_take_the_device(between):
    stays(switch((VULKAN, "x"), (between, "y"), (METAL, "x")), "could take the device")


def test_a_repeated_condition_goes():
    becomes(switch((VULKAN, "x"), (CUDA, "y"), (VULKAN, "z")), switch((VULKAN, "x"), (CUDA, "y")))
    both = any_(VULKAN, CUDA)
    becomes(switch((both, "x"), (any_(CUDA, VULKAN), "y")), switch((both, "x")))
    stays(switch((VULKAN, "x"), (both, "y")))


def test_cases_after_always_go():
    kept = (VULKAN, "x"), (ALWAYS, "y")
    becomes(switch(*kept, (CUDA, "z")), switch(*kept))
    stays(switch(*kept))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (any_(CUDA, ALWAYS), ALWAYS),
        (all_(CUDA, ALWAYS), CUDA),
        (all_(), ALWAYS),
        (any_(CUDA, any_(METAL, FEATURE)), any_(CUDA, METAL, FEATURE)),
        (all_(all_(CUDA, FEATURE), CUDA), all_(CUDA, FEATURE)),
        (any_(all_(CUDA)), CUDA),
    ],
)
def test_conditions_simplify(before, after):
    becomes(switch((VULKAN, "x"), (before, "y")), switch((VULKAN, "x"), (after, "y")))


def test_a_nest_of_the_other_kind_stays():
    stays(switch((any_(CUDA, all_(VULKAN, FEATURE)), "x")))


def test_a_first_case_that_is_certain_replaces_the_switch():
    becomes(switch((ALWAYS, "x"), (CUDA, "y")), "test.x")
    becomes(choice((ALWAYS, "%j")) + "test.use %r", "test.use %j")
    stays(choice((CUDA, "%j")) + "test.use %r")


BRANCHING = f"""
%r = hal.device.switch %device {{conditions = [{ALWAYS}]}} : index
  cf.cond_br %flag ^one ^two
  ^one
  hal.return %i
  ^two
  hal.return %j
test.use %r
"""


def test_a_certain_case_with_branches_joins_the_function():
    becomes(
        BRANCHING,
        """
        cf.cond_br %flag ^one ^two
        ^one
        cf.br %i ^rest
        ^two
        cf.br %j ^rest
        ^rest(%r: index)
        test.use %r
        """,
    )
    stays("test.one_block %i" + indent(BRANCHING, "  "), "has branches")


def test_several_certain_cases_with_branches_in_one_block():
    module = function(BRANCHING + BRANCHING.replace("%r", "%s").replace("%j", "%r"))
    assert canonicalize(module).rewrites == {"inline_certain_case": 2}
    assert len(module.functions()[0].regions[0].blocks) == 7


def test_an_empty_case_goes():
    becomes(switch((VULKAN, "x"), (FEATURE, "")), switch((VULKAN, "x")))
    becomes(switch((VULKAN, ""), (CUDA, "x")), switch((CUDA, "x")))
    becomes(switch((VULKAN, ""), (CUDA, "")), "")


def test_a_case_is_empty_once_its_dead_ops_are_gone():
    dead = switch((VULKAN, "x")).replace("test.x", "%x = arith.muli %i, %j : index")
    becomes(switch_of([(CUDA, dead + "hal.return")]), "")


@pytest.mark.parametrize("later", [ALWAYS, FEATURE, id_("*1")])
def test_an_empty_case_that_shields_a_later_one_stays(later):
    stays(switch((VULKAN, ""), (later, "x")), "keeps its devices")


def test_an_unused_switch_goes_only_if_it_cannot_abort():
    becomes(choice((VULKAN, "%i"), (ALWAYS, "%j")), "")
    stays(choice((VULKAN, "%i"), (CUDA, "%j")))


@pytest.mark.parametrize(
    ("device_id", "after"),
    [("vulkan-1", "test.x"), ("cuda", switch((FEATURE, "y"))), ("metal", ""), ("a[b]c", "test.z")],
)
def test_a_device_id_decides_each_test_of_it(device_id, after):
    cases = switch((VULKAN, "x"), (all_(CUDA, FEATURE), "y"), (id_("a[b]?"), "z"))
    becomes(cases, after, device_id=device_id)
    stays(cases)


def test_a_device_id_decides_nothing_else():
    stays(switch((FEATURE, "x")), device_id="f16")


def test_a_switch_that_can_only_abort_stays_and_is_reported():
    report = becomes(
        choice((VULKAN, "%i")) + "test.use %r",
        "%r = hal.device.switch %device {conditions = []} : index\ntest.use %r",
        device_id="cuda",
    )
    assert "aborts" in report.skipped[0].reason


def test_globs_overlap_exactly_when_some_id_matches_both():
    def words(letters, longest):
        return ["".join(word) for n in range(longest + 1) for word in product(letters, repeat=n)]

    ids = words("ab", 6)
    matched = {glob: {id for id in ids if fnmatchcase(id, glob)} for glob in words("ab?*", 3)}
    for first, second in product(matched, repeat=2):
        expected = bool(matched[first] & matched[second])
        assert may_overlap(DeviceId(first), DeviceId(second)) == expected, (first, second)
