"""Folds of today's ops, in IREE's own syntax, with its canonicalizer as a second opinion."""

from collections import Counter
from functools import cache

import pytest

from quantsat.ir.formats import mlir
from quantsat.ir.passes.hal.effects import is_pure
from quantsat.ir.verify import verify
from tests.ir.passes.hal.checks import canonicalize
from tests.iree import iree_opt

FUNCTION = """
    util.func private @outside(!hal.fence)
    util.func @f(
        %device: !hal.device, %other: !hal.device, %queue: i64, %lane: i64, %word: i32,
        %commands: !hal.command_buffer, %kernel: !hal.executable, %a: !hal.buffer, %b: !hal.buffer,
        %host: !util.buffer, %view: !hal.buffer_view, %first: !hal.fence, %last: !hal.fence,
        %t: tensor<?xf32>, %u: tensor<?xf32>, %i: index, %j: index, %flag: i1) {{
      {}
      util.return
    }}"""
VARIANT = """
    hal.executable @e {{
      hal.executable.variant @v target(#hal.executable.target<"cpu", "elf">) {{ {} }}
    }}"""
NULL = "%null = util.null : !hal.fence "
T, M, PAIR = "tensor<?xf32>", "memref<?x3x?xf32>", "!hal.device, i64"


def number(value, type="index"):
    return f"%c{value} = arith.constant {value} : {type} "


def use(value, type):
    return f'"test.use"({value}) : ({type}) -> () '


def create(name, device="%device"):
    return f'{name} = hal.fence.create device({device} : !hal.device) flags("None") : !hal.fence '


def signal(fence):
    return f"hal.fence.signal<{fence} : !hal.fence> "


def call(fence):
    return f"util.call @outside({fence}) : (!hal.fence) -> () "


def join(fences):
    return f'%all = hal.fence.join at([{fences}]) flags("None") -> !hal.fence ' + call("%all")


def wait_for(fences):
    op = f'%status = hal.fence.await until([{fences}]) timeout_millis(%word) flags("None") : i32 '
    return op + use("%status", "i32")


def query(fence):
    return f"%done = hal.fence.query<{fence} : !hal.fence> : i32 " + use("%done", "i32")


def queued(name, wait, signal, rest=""):
    head = f"hal.device.queue.{name}<%device : !hal.device> affinity(%queue)"
    return f'{head} wait({wait}) signal({signal}) {rest} flags("None") '


def barrier(wait, signal):
    return queued("barrier", wait, signal)


def execute(wait, signal):
    return queued("execute", wait, signal, "commands(%commands)")


def select(*pairs, used="%d, %q"):
    listed = ", ".join(f"({pair} : {PAIR})" for pair in pairs)
    op = f"%d, %q = hal.allocator.select from([{listed}]) type(%word) usage(%word) : {PAIR} "
    return op + use(used, PAIR)


def imported(dim):
    return f"%x = hal.tensor.import %view : !hal.buffer_view -> {T}{{{dim}}} "


def alias(name, dim):
    return f"{name} = hal.tensor.alias %x : {T}{{{dim}}} to %a : !hal.buffer " + use(name, T)


def transients(name, source, storage, on=""):
    return f"{name} = hal.tensor.transients {on} {source} : {T}{{%i}} from {storage} : !hal.buffer "


def tensor_barrier(sources, used):
    count = sources.count("%")
    op = f"%r:{count} = hal.tensor.barrier join({sources} : {', '.join([T] * count)})"
    return f"{op} => %last : !hal.fence " + "".join(use(f"%r#{n}", T) for n in used)


BINDING = (
    "%m = hal.interface.binding.subspan"
    " layout(<bindings = [#hal.pipeline.binding<storage_buffer>]>)"
    f" binding(0) offset(%j) : {M}{{%i, %j}} %aligned = memref.assume_alignment %m, 16 : {M} "
)


def dim(source, axis):
    return f"%size = memref.dim {source}, {axis} : {M} " + use("%size", "index")


PART = "%part = hal.buffer.subspan<%a : !hal.buffer>[%i, %j] : !hal.buffer "
SUM = "%sum = arith.addi %i, %j : index "


def host_part(name, source, size, offset):
    types = f"!util.buffer{{{size}}} -> !util.buffer{{%j}}"
    return f"{name} = util.buffer.subspan {source}[{offset}] : {types} "


def update(source, size, start, target, offset, length="%i"):
    return (
        "hal.command_buffer.update_buffer<%commands : !hal.command_buffer> "
        f"source({source} : !util.buffer{{{size}}})[{start}] "
        f'target({target} : !hal.buffer)[{offset}] length({length}) flags("None") '
    )


def indirect(buffer, offset, type="!hal.buffer"):
    return (
        "hal.command_buffer.dispatch.indirect<%commands : !hal.command_buffer> "
        f"target(%kernel : !hal.executable)[%queue] workgroups({buffer} : {type})[{offset}] "
        f'bindings([({buffer} : {type})[{offset}, %i]]) flags("None") '
    )


def constants(keys, values, argument="", code=""):
    types = ", ".join(["i32"] * len(keys))
    listed = ", ".join(f'"{key}"' for key in keys)
    listed = f"({listed})" if len(keys) > 1 else listed
    head = f"hal.executable.constant.block({argument}) -> ({types}) as {listed}"
    return f"{head} {{ {code} hal.return {values} : {types} }} "


DEVICE = "%device: !hal.device"
ONE, TWO = number(1, "i32"), number(2, "i32")
ASK = '%has, %got = hal.device.query<%device : !hal.device> key("cpu" :: "x") : i1, i32 '
BRANCH = f"{ONE} {ASK} cf.cond_br %has, ^yes, ^no ^yes: {use('%got', 'i32')}"

# The pattern, the code before, and the code after.
FOLDS = [
    ("remove_dead_op", create("%f"), ""),
    ("join_of_one_or_none", join("%first"), call("%first")),
    ("join_of_one_or_none", join(""), NULL + call("%null")),
    ("drop_needless_fences", NULL + join("%first, %null, %last"), join("%first, %last")),
    ("drop_needless_fences", join("%last, %first, %last"), join("%last, %first")),
    ("drop_needless_fences", NULL + wait_for("%null, %last, %last"), wait_for("%last")),
    ("await_of_none", wait_for(""), number(0, "i32") + use("%c0", "i32")),
    (
        "fence_signaled_at_once",
        create("%f") + call("%first") + signal("%f") + call("%f"),
        NULL + call("%first") + call("%null"),
    ),
    ("barrier_without_wait", NULL + barrier("%null", "%last"), signal("%last")),
    ("barrier_into_signaler", create("%f") + call("%f") + barrier("%f", "%last"), call("%last")),
    (
        "barrier_into_signaler",
        create("%f") + execute("%first", "%f") + create("%g") + barrier("%f", "%g") + call("%g"),
        create("%g") + execute("%first", "%g") + call("%g"),
    ),
    (
        "barrier_into_signaler",
        create("%f")
        + create("%g")
        + execute("%first", "%f")
        + barrier("%f", "%g")
        + barrier("%g", "%last"),
        execute("%first", "%last"),
    ),
    (
        "select_without_choice",
        select("%device, %queue"),
        use("%device, %queue", PAIR),
    ),
    (
        "select_without_choice",
        select("%device, %queue", "%device, %lane"),
        select("%device, %queue", "%device, %lane", used="%device, %q"),
    ),
    (
        "select_without_choice",
        select("%device, %lane", "%other, %lane"),
        select("%device, %lane", "%other, %lane", used="%d, %lane"),
    ),
    (
        "import_dims_from_users",
        imported("%i") + number(4) + alias("%y", "%c4"),
        number(4) + imported("%c4") + alias("%y", "%c4"),
    ),
    (
        "transients_of_transients",
        transients("%x", "%t", "%a") + transients("%y", "%x", "%b") + use("%y", T),
        transients("%y", "%t", "%b") + use("%y", T),
    ),
    (
        "drop_repeated_tensors",
        tensor_barrier("%t, %t, %u", [0, 1, 2]),
        tensor_barrier("%t, %u", [0, 0, 1]),
    ),
    ("dim_of_binding", BINDING + number(0) + dim("%m", "%c0"), use("%i", "index")),
    ("dim_of_binding", BINDING + number(1) + dim("%m", "%c1"), number(3) + use("%c3", "index")),
    ("dim_of_binding", BINDING + number(2) + dim("%aligned", "%c2"), use("%j", "index")),
    (
        "subspans_into_update",
        PART + update("%host", "%j", "%i", "%part", "%j"),
        SUM + update("%host", "%j", "%i", "%a", "%sum"),
    ),
    (
        "subspans_into_update",
        host_part("%p", "%host", "%i", "%i") + update("%p", "%j", "%j", "%a", "%i"),
        SUM + update("%host", "%i", "%sum", "%a", "%i"),
    ),
    (
        "host_subspan_of_subspan",
        host_part("%p", "%host", "%i", "%i")
        + host_part("%q", "%p", "%j", "%j")
        + use("%q", "!util.buffer"),
        SUM + host_part("%q", "%host", "%i", "%sum") + use("%q", "!util.buffer"),
    ),
    (
        "subspans_into_indirect_dispatch",
        PART + indirect("%part", "%j"),
        SUM + indirect("%a", "%sum"),
    ),
    (
        "merge_constant_blocks",
        constants("a", "%c1", code=ONE) + constants("b", "%got", DEVICE, ASK),
        constants("ab", "%c1, %got", DEVICE, ONE + ASK),
    ),
    (
        "merge_constant_blocks",
        constants("a", "%c1", DEVICE, f"{BRANCH} hal.return %got : i32 ^no:")
        + constants("b", "%c2", code=TWO),
        constants(
            "ab",
            "%a, %c2",
            DEVICE,
            f"{BRANCH} cf.br ^end(%got : i32) ^no: cf.br ^end(%c1 : i32) ^end(%a: i32): {TWO}",
        ),
    ),
    ("drop_unused_device", constants("a", "%c1", DEVICE, ONE), constants("a", "%c1", code=ONE)),
    (
        "drop_repeated_keys",
        constants("aba", "%c1, %c2, %c2", code=ONE + TWO),
        constants("ab", "%c1, %c2", code=ONE + TWO),
    ),
]

LINKED = create("%f") + execute("%first", "%f")
# Code that stays as it is, and the reason that the report gives, if any.
NEAR_MISSES = [
    (create("%f") + call("%f"), None),
    (join("%first, %last"), None),
    (wait_for("%first"), None),
    (signal("%first") + call("%first"), None),
    (create("%f") + call("%f") + signal("%f"), "used before it is signaled"),
    (create("%f") + signal("%f") + query("%f"), "may not take a null fence"),
    (create("%f") + f"scf.if %flag {{ {signal('%f')} }} " + call("%f"), None),
    (barrier("%first", "%last"), None),
    (NULL + barrier("%null", "%null"), None),
    (LINKED + call("%f") + barrier("%f", "%last"), "does not just link"),
    (create("%f") + execute("%f", "%first") + barrier("%f", "%last"), "does not just link"),
    (create("%f") + barrier("%f", "%last") + call("%f"), "does not just link"),
    (LINKED + f"scf.if %flag {{ {barrier('%f', '%last')} }}", None),
    (LINKED + query("%last") + barrier("%f", "%last"), "too early"),
    (LINKED + '%g = "test.fence"() : () -> !hal.fence ' + barrier("%f", "%g"), "defined too late"),
    (select("%device, %queue", "%other, %lane"), None),
    (imported("%i") + number(4) + number(5) + alias("%y", "%c4") + alias("%z", "%c5"), "agree"),
    (imported("%i") + f"scf.if %flag {{ {number(4) + alias('%y', '%c4')} }}", None),
    (
        transients("%x", "%t", "%a", "on(#hal.device.promise<@gpu>)")
        + transients("%y", "%x", "%b")
        + use("%y", T),
        "affinities",
    ),
    (tensor_barrier("%t, %u", [0, 1]), None),
    (BINDING + dim("%aligned", "%i"), None),
    (number(-1) + PART + update("%host", "%j", "%i", "%part", "%j", "%c-1"), "length of -1"),
    (host_part("%p", "%host", "%i", "%i") + use("%p", "!util.buffer"), None),
    (indirect("%j", "%i", "index"), None),
    (constants("ab", "%got, %got", DEVICE, ASK), None),
    (
        constants("a", "%c1", code=ONE)
        + 'hal.executable.constant.block() -> i32 as "b" { util.unreachable }',
        "never returns",
    ),
]


def program(code):
    return (VARIANT if code.startswith("hal.executable") else FUNCTION).format(code)


def through_iree(programs, *flags):
    """Each program in generic form. One run of the tool serves all."""
    flags = "--split-input-file", "--mlir-print-op-generic", *flags
    return iree_opt("\n// -----\n".join(programs), *flags).split("// -----\n")


@cache
def generic():
    codes = [code for _, *pair in FOLDS for code in pair] + [code for code, _ in NEAR_MISSES]
    return dict(zip(codes, through_iree(map(program, codes)), strict=True))


def read(text):
    verify(module := mlir.read(text))
    return module


def outline(module):
    """The ops with effects in order, each with the expressions that it takes."""
    numbers = {}

    def expression(value):
        op = getattr(value, "producer", None)
        if op is None or not is_pure(op) or op.name == "hal.fence.create":
            return numbers.setdefault(value, len(numbers))
        return *described(op), op.results.index(value)

    def described(op):
        used = [expression(each) for each in (*op.operands, *op.successors)]
        if op.name == "arith.addi":
            return op.name, sorted(used, key=str)
        return op.name, sorted((op.attributes | op.properties).items()), used

    for op in module.walk():
        for block in (block for region in op.regions for block in region.blocks):
            numbers.update((each, len(numbers)) for each in (block, *block.arguments))
    return [
        (described(op), [expression(result) for result in op.results])
        for op in module.walk()
        if not is_pure(op)
    ]


def census(module):
    return Counter(op.name for op in module.walk() if op.name != "arith.addi")


@pytest.mark.parametrize(("pattern", "before", "after"), FOLDS, ids=[each[0] for each in FOLDS])
def test_a_fold(pattern, before, after):
    module, expected = read(generic()[before]), read(generic()[after])
    assert pattern in canonicalize(module).rewrites
    assert outline(module) == outline(expected)
    assert census(module) == census(expected)


@pytest.mark.parametrize(("code", "reason"), NEAR_MISSES, ids=range(len(NEAR_MISSES)))
def test_a_near_miss(code, reason):
    report = canonicalize(read(generic()[code]))
    assert not report.changed
    assert [reason in each.reason for each in report.skipped] == ([True] if reason else [])


def test_input_and_output_agree_after_irees_canonicalizer():
    inputs, outputs = [generic()[before] for _, before, _ in FOLDS], []
    for text in inputs:
        canonicalize(module := read(text))
        outputs.append(mlir.write(module))
    theirs, ours = (through_iree(each, "--canonicalize") for each in (inputs, outputs))
    for (pattern, *_), first, second in zip(FOLDS, theirs, ours, strict=True):
        assert outline(read(first)) == outline(read(second)), pattern
