import pytest

from tests.ir.passes.hal.checks import becomes, stays

EXPORT = "%v = hal.tensor.export %tensor, %i {source_encoding = tensor<?xi8>} : !hal.buffer_view\n"
IMPORT = "%t = hal.tensor.import %view, %i {target_encoding = tensor<?xi8>} : tensor<?xi8>\n"


def test_import_of_export():
    becomes(EXPORT + IMPORT.replace("%view", "%v") + "test.use %t", "test.use %tensor")


def test_export_of_import():
    becomes(IMPORT + EXPORT.replace("%tensor", "%t") + "test.use %v", "test.use %view")


def test_dims_that_turn_out_equal_agree():
    becomes(
        """
        %four = arith.addi 1, 3 : index
        %v = hal.tensor.export %tensor, %four : !hal.buffer_view
        %t = hal.tensor.import %v, 4 : tensor<?xi8>
        test.use %t
        """,
        "test.use %tensor",
    )


NO_PLAIN_CAST = [
    ("%j", "dims may differ"),
    ("%i, %fence", "fence"),
    ("%i {target_encoding = tensor<?xui8>}", "encodings"),
    ("%i {consume}", "ownership"),
    ("%i {affinity = #hal.device.affinity<@gpu>}", "affinities"),
    ("%i, %j {operandSegmentSizes = array<i32: 1, 1, 0, 1>}", "offset"),
]


@pytest.mark.parametrize(("rest", "reason"), NO_PLAIN_CAST)
def test_only_a_plain_cast_folds(rest, reason):
    stays(f"{EXPORT}%t = hal.tensor.import %v, {rest} : tensor<?xi8>\ntest.use %t", reason)
    export = EXPORT.replace("%tensor", "%t")
    stays(f"%t = hal.tensor.import %view, {rest} : tensor<?xi8>\n{export}test.use %v", reason)


def test_different_types_stay():
    stays(EXPORT + "%t = hal.tensor.import %v, %i : tensor<?xi32>\ntest.use %t", "turns")
    stays(IMPORT + "%x = hal.tensor.export %t, %i : !hal.buffer\ntest.use %x", "turns")
