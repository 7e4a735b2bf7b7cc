from textwrap import dedent

import pytest

from tests.ir.passes.hal.checks import becomes, canonicalize, function, stays

SUBSPANS = """
%x = hal.buffer.subspan %a, 16, 64 : !hal.buffer
%y = hal.buffer.subspan %b, 32, 64 : !hal.buffer
"""
OLD_VIEW = "%v = hal.buffer_view.create %a, %word, %word, %i, %j : !hal.buffer_view\n"
NEW_VIEW = "%v = hal.buffer_view.create %a, 8, 24, %word, %word, %i, %j : !hal.buffer_view\n"


def test_allocator_of_an_allocation():
    allocation = "%x = hal.allocator.allocate %allocator, %i : !hal.buffer\n"
    query = "%owner = hal.buffer.allocator %x : !hal.allocator\ntest.use %owner"
    becomes(allocation + query, allocation + "test.use %allocator")
    stays("%x = test.allocate %allocator, %i : !hal.buffer\n" + query)


def test_allocator_of_a_subspan():
    query = "%owner = hal.buffer.allocator {} : !hal.allocator\ntest.use %owner"
    chain = """
        %x = hal.buffer.subspan %a, %i, 64 : !hal.buffer
        %y = hal.buffer.subspan %x, %j, 8 : !hal.buffer
    """
    becomes(dedent(chain) + query.format("%y"), query.format("%a"))
    stays(query.format("%a"))


def test_device_of_a_command_buffer():
    creation = "%c = hal.command_buffer.create %device : !hal.command_buffer\n"
    query = "%d = hal.command_buffer.device {} : !hal.device\ntest.use %d"
    becomes(creation + query.format("%c"), creation + "test.use %device")
    stays(creation + query.format("%commands"))


def test_buffer_of_a_view():
    query = "%x = hal.buffer_view.buffer {} : !hal.buffer\ntest.use %x"
    becomes(OLD_VIEW + query.format("%v"), "test.use %a")
    becomes(
        NEW_VIEW + query.format("%v"),
        "%x = hal.buffer.subspan %a, 8, 24 : !hal.buffer\ntest.use %x",
    )
    stays(query.format("%view"))


def test_dims_become_one_query_each():
    queries = """
        %x = hal.buffer_view.dim %view {index = 0 : index} : index
        %y = hal.buffer_view.dim %view {index = 1 : index} : index
        test.use %x, %y
    """
    becomes("%x, %y = hal.buffer_view.dims %view : index, index\ntest.use %x, %y", queries)
    stays(queries)


@pytest.mark.parametrize("view", [OLD_VIEW, NEW_VIEW])
def test_dim_of_a_view(view):
    query = "%x = hal.buffer_view.dim %v {{index = {} : index}} : index\ntest.use %x"
    becomes(view + query.format(1), "test.use %j")
    stays(view + query.format(2), "no such dimension")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("fill_buffer %commands, %x, 4, 8, %word", "fill_buffer %commands, %a, 20, 8, %word"),
        ("copy_buffer %commands, %x, 1, %y, 2, 8", "copy_buffer %commands, %a, 17, %b, 34, 8"),
        ("copy_buffer %commands, %j, 1, %y, 2, 8", "copy_buffer %commands, %j, 1, %b, 34, 8"),
        (
            "push_descriptor_set %commands, %kernel, 0, 0, 1, 2, %x, %a, %y, 1, 2, 3, 8, 9, 10",
            "push_descriptor_set %commands, %kernel, 0, 0, 1, 2, %a, %a, %b, 17, 2, 35, 8, 9, 10",
        ),
        (
            "dispatch %commands, %kernel, 0, 1, 1, 1, %word, %j, %y, 1, 2, 8, 9 {sizes}",
            "dispatch %commands, %kernel, 0, 1, 1, 1, %word, %j, %b, 1, 34, 8, 9 {sizes}",
        ),
        (
            "dispatch %commands, %kernel, 0, 1, 1, 1, %x, %y, 1, 2, 8, 9",
            "dispatch %commands, %kernel, 0, 1, 1, 1, %a, %b, 17, 34, 8, 9",
        ),
    ],
)
def test_subspans_fold_into_commands(before, after):
    sizes = "{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 1, 2, 2, 2>}"
    before, after = (f"hal.command_buffer.{line.format(sizes=sizes)}" for line in (before, after))
    becomes(SUBSPANS + before, after)
    stays(after)


def test_a_dispatch_with_slots_and_no_sizes_stays():
    dispatch = (
        "hal.command_buffer.dispatch %commands, %kernel, 0, 1, 1, 1, %x, %j, %y, 1, 2, 3, 8, 8, 8"
    )
    stays(SUBSPANS + dispatch, "cannot be told apart")


def test_a_subspan_folds_only_into_a_view_that_has_an_offset():
    subspan = "%x = hal.buffer.subspan %a, 16, 64 : !hal.buffer\n"
    becomes(
        subspan + NEW_VIEW.replace("%a", "%x") + "test.use %v",
        NEW_VIEW.replace("8, 24", "24, 24") + "test.use %v",
    )
    stays(subspan + OLD_VIEW.replace("%a", "%x") + "test.use %v")


def test_a_chain_with_unknown_offsets_folds_all_the_way():
    becomes(
        """
        %x = hal.buffer.subspan %a, %i, 64 : !hal.buffer
        %y = hal.buffer.subspan %x, 8, 32 : !hal.buffer
        %z = hal.buffer.subspan %y, %j, 16 : !hal.buffer
        hal.command_buffer.fill_buffer %commands, %z, 4, 8, %word
        """,
        """
        %both = arith.addi %i, %j : index
        %all = arith.addi %both, 12 : index
        hal.command_buffer.fill_buffer %commands, %a, %all, 8, %word
        """,
    )


def test_a_subspan_with_other_users_stays_for_them():
    subspan = "%x = hal.buffer.subspan %a, 16, 64 : !hal.buffer\ntest.use %x\n"
    becomes(
        subspan + "hal.command_buffer.fill_buffer %commands, %x, 0, 8, %word",
        subspan + "hal.command_buffer.fill_buffer %commands, %a, 16, 8, %word",
    )


def test_a_length_of_the_whole_buffer_keeps_the_subspan():
    stays(SUBSPANS + "hal.command_buffer.copy_buffer %commands, %x, 0, %y, 0, -1", "length of -1")


def test_users_all_along_a_chain_share_its_sums():
    links = 2000
    module = function(
        "%s0 = hal.buffer.subspan %a, %i, %j : !hal.buffer\n"
        + "".join(
            f"%s{n + 1} = hal.buffer.subspan %s{n}, %i, %j : !hal.buffer\n"
            f"hal.command_buffer.fill_buffer %commands, %s{n + 1}, 0, %j, %word\n"
            for n in range(links)
        )
    )
    canonicalize(module)
    names = [op.name for op in module.walk()]
    assert (names.count("hal.buffer.subspan"), names.count("arith.addi")) == (0, links)


# Its cases merge and it is inlined after the first sweep, so what depends on it folds link by link.
LATE_CONSTANT = """\
%x0 = hal.device.switch %device {conditions = [#hal.device.match.id<"a">, \
#hal.match.always]} : index
  hal.return 1
  ---
  hal.return 1
"""


def test_a_chain_of_subspans_is_summed_once_however_late_its_users_fold():
    count, lines = 40, ["%s0 = hal.buffer.subspan %a, %i, %j : !hal.buffer"]
    lines += [f"%s{n + 1} = hal.buffer.subspan %s{n}, %i, %j : !hal.buffer" for n in range(count)]
    for n in range(count):
        lines += [
            f"%x{n + 1} = arith.addi %x{n}, 1 : index",
            f"%t{n} = hal.tensor.import %s{count}, %x{n + 1} : tensor<?xi8>",
            f"%e{n} = hal.tensor.export %t{n}, {n + 2} : !hal.buffer",
            f"%q{n} = hal.buffer.allocator %e{n} : !hal.allocator",
            f"test.observe %q{n}, %s{count}",
        ]
    report = canonicalize(function(LATE_CONSTANT + "\n".join(lines)))
    assert report.rewrites["allocator_of_subspan"] == count
    assert report.rewrites["remove_dead_op"] < 4 * count
