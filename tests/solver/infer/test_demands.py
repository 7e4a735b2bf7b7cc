import pytest

from quantsat.ir.errors import InputError
from quantsat.ir.formats import json
from quantsat.solver.errors import ConflictError
from quantsat.solver.infer import PASS
from tests.solver.infer.programs import Inferred, build

BIG = "tensor<64x64xf32>"
TWO_LAYERS = f"""
    func @f(%x: {BIG}, %z: {BIG}) -> ({BIG}, {BIG})
      %a = stats %x [-1.0, 1.0] : {BIG}
      %v = const 0.5 : {BIG}
      %w = stats %v [-0.5, 0.5] : {BIG}
      %left = matmul %a %w : {BIG}
      %r = stats %left [-9.0, 9.0] : {BIG}
      %b = stats %z [-1.0, 1.0] : {BIG}
      %u = const 0.25 : {BIG}
      %right = matmul %b %u : {BIG}
      %s = stats %right [-9.0, 9.0] : {BIG}
      return %r %s
"""


def widths(**options):
    return Inferred(TWO_LAYERS, **options).bits("left", "right")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [8, 8]),
        ({"min_sqnr": 30}, [8, 8]),
        ({"min_sqnr": 60}, [16, 16]),
        ({"objective": "fidelity"}, [16, 16]),
        ({"objective": "size"}, [8, 8]),
        ({"max_size": 0.5}, [16, 16]),
        ({"max_size": "8KiB"}, [8, 8]),
        ({"min_speedup": 1}, [16, 16]),
        ({"min_speedup": 2.5}, [8, 8]),
        ({"pin": ["left=i16"]}, [16, 8]),
        ({"pin": ["u=i16"]}, [8, 16]),
        ({"pin": ["fxpmath.*=i16"]}, [16, 16]),
        ({"pin": ["left=float"]}, [None, 8]),
        ({"pin": ["v=float"]}, [None, 8]),
        ({"pin": ["u=float"]}, [8, None]),
        ({"pin": ["left=i16"], "tie": ["fxpmath.real_matmul"]}, [16, 16]),
        ({"max_size": 0.4, "tie": ["fxpmath.real_matmul"]}, [8, 8]),
    ],
)
def test_demands_pick_the_widths(options, expected):
    assert widths(**options) == expected


def test_a_size_budget_is_spent_on_fidelity():
    done = Inferred(TWO_LAYERS, max_size=0.4)
    assert sorted(done.bits("left", "right")) == [8, 16]
    assert done.report.size_ratio == 0.375


def test_a_float_pin_leaves_the_operands_unrounded():
    done = Inferred(TWO_LAYERS, pin=["left=float"])
    assert [value.id for value in done.op("left").operands] == ["x", "v"]
    assert "the pin left=float says so" in done.reasons


def test_a_memory_budget_limits_the_widths():
    widest = Inferred(TWO_LAYERS, objective="fidelity").report.activation_bytes
    # At the return, both results and their float copies.
    assert widest == 64 * 64 * 2 * (2 + 4)
    done = Inferred(TWO_LAYERS, objective="fidelity", max_activation_memory=widest - 1)
    assert done.report.activation_bytes < widest
    assert 8 in done.bits("left", "right")


USED_EARLY = """
    func @f(%x: T, %again: i1) -> T
      %once = my.op %x
      {}
      %first = my.op %once
      %large = my.op %first : tensor<100xf32>
      %y = my.op %large
      {}
"""


@pytest.mark.parametrize(
    ("start", "end", "held"),
    [
        ("cf.br ^body\n      ^body", "cf.br ^exit\n      ^exit\n      return %y", 1),
        (
            "cf.br ^body\n      ^body",
            "cf.cond_br %again ^body ^exit {operandSegmentSizes = array<i32: 1, 0, 0>}"
            "\n      ^exit\n      return %y",
            2,
        ),
    ],
)
def test_a_value_that_a_loop_uses_is_held_until_the_loop_ends(start, end, held):
    assert Inferred(USED_EARLY.format(start, end)).report.activation_bytes == 400 + 16 * held


def test_a_blocks_argument_is_held_only_from_its_block_on():
    blocks = "".join(f"  cf.br %x{n} ^b{n}\n  ^b{n}(%x{n + 1}: T)\n" for n in range(9))
    done = Inferred(f"func @f(%x0: T) -> T\n{blocks}  return %x9")
    assert done.report.activation_bytes == 16


def test_a_value_that_a_region_uses_is_held_until_the_region_ends():
    done = Inferred("""
        func @f(%x: T)
          my.loop
            %first = my.op %x
            %large = my.op %first : tensor<100xf32>
            my.yield
          return
    """)
    assert done.report.activation_bytes == 400 + 16 * 2


def test_a_memory_budget_cannot_be_promised_for_dynamic_sizes():
    text = "func @f(%x: tensor<?xf32>) -> tensor<?xf32>\n  return %x"
    with pytest.raises(InputError, match=r"needs static shapes, but %x is tensor<\?xf32>"):
        Inferred(text, max_activation_memory="1MB")


def test_a_bad_constant_is_found_before_anything_is_edited():
    module = build(TWO_LAYERS)
    constant = [op for op in module.walk() if op.name == "arith.constant"][-1]
    constant.set_attribute("value", f"dense<[1.0, 2.0]> : {BIG}")
    before = json.write(module)
    with pytest.raises(InputError, match="has a bad value"):
        PASS.run(module, PASS.options())
    assert json.write(module) == before


def test_a_memory_budget_holds_with_hundreds_of_tensors_live_at_once():
    made = "".join(
        f"  %o{n} = my.op %x\n  %a{n} = stats %o{n} [-1.0, 1.0]\n"
        f"  %s{n} = add %a{n} %a{n}\n  %b{n} = stats %s{n} [-2.0, 2.0]\n"
        for n in range(200)
    )
    used = "".join(
        f"  %t{n} = add %b{n} %b{n}\n  %c{n} = stats %t{n} [-4.0, 4.0]\n  %u{n} = my.op %c{n}\n"
        for n in range(200)
    )
    text = f"func @f(%x: T)\n{made}{used}  return"
    most = Inferred(text, objective="fidelity").report.activation_bytes * 3 // 4
    # The report's figure is worked out again from the kernels, without the solver.
    done = Inferred(text, objective="fidelity", max_activation_memory=most)
    assert 0.98 * most < done.report.activation_bytes <= most


NARROW = """
    func @f(%x: T, %z: T) -> T
      %a = stats %x [-1.0, 1.0]
      %b = stats %z [-{0}, {0}]
      %y = add %a %b
      return %y
"""


@pytest.mark.parametrize(("wide", "bits"), [("10.0", 8), ("100.0", 16), ("1.0e+5", 16)])
def test_a_cluster_is_widened_so_as_not_to_drown_a_member(wide, bits):
    done = Inferred(NARROW.format(wide))
    assert done.bits("y") == [bits]
    assert any("less than 20 dB" in note for note in done.report.notes) == (wide == "1.0e+5")


def test_a_conversion_is_made_only_where_pins_force_it():
    program = """
        func @f(%x: T) -> T
          %a = stats %x [-1.0, 1.0]
          %y = add %a %a
          %z = add %y %y
          return %z
    """
    assert len(Inferred(program, pin=["y=i16"]).named("quant.qcast")) == 1
    done = Inferred(program, pin=["y=i16", "z=i8"])
    assert done.bits("y", "z") == [16, 8]
    assert len(done.named("quant.qcast")) == 2


@pytest.mark.parametrize(
    ("options", "members"),
    [
        ({"max_size": 0.1}, ["max_size"]),
        ({"max_size": "1KB"}, ["max_size"]),
        ({"min_speedup": 50}, ["min_speedup"]),
        ({"min_sqnr": 120}, ["min_sqnr"]),
        ({"max_activation_memory": "1KB"}, ["max_activation_memory"]),
        ({"max_size": 0.3, "min_sqnr": 60, "min_speedup": 1}, ["max_size", "min_sqnr"]),
        ({"max_size": 0.4, "pin": ["left=float", "right=i8"]}, ["max_size", "pin.left=float"]),
        ({"pin": ["left=i8", "l*=i16"]}, ["pin.l*=i16", "pin.left=i8"]),
        (
            {"pin": ["left=i8", "right=i16"], "tie": ["fxp*"]},
            ["pin.left=i8", "pin.right=i16", "tie.fxp*"],
        ),
    ],
)
def test_a_conflict_names_the_demands_and_values_that_work(options, members):
    module = build(TWO_LAYERS)
    with pytest.raises(ConflictError) as caught:
        PASS.run(module, PASS.options(**options))
    error = caught.value
    assert json.write(module) == json.write(build(TWO_LAYERS))
    assert sorted(error.conflict) == members
    assert all(member.replace(".", " ", 1) in error.message for member in members)
    assert sorted(error.nearest) == [member for member in members if "." not in member]
    remedies = error.message.partition("works is ")[2].split(" or ") if error.nearest else []
    for remedy in remedies:
        assert Inferred(TWO_LAYERS, **options | dict([remedy.split()])).report.changed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pin": ["lfet=i8"]}, "matches no op; near names are left"),
        ({"tie": ["lfet"]}, "matches no op"),
        ({"pin": ["left=i4"]}, "can be i4; try .*i16, i8"),
    ],
)
def test_a_pattern_that_cannot_apply_is_an_error(options, message):
    with pytest.raises(InputError, match=message):
        widths(**options)
