"""Programs over tensors, one kind for each of the passes that take them."""

from benchmarks.inputs.builder import Builder, Value

MATRIX = "tensor<8x8xf32>"


def calls(ops: int, shape: str) -> str:
    """Blocks that pass a tensor and a counter on, with a call in each."""
    b = Builder(ops, shape, MATRIX, "i32")
    made, count = b.arguments[:1], b.arguments[1]
    while not b.full:
        called = b.op("func.call", [b.source(made), count], MATRIX, "<{callee = @step}>")
        total = b.op("arith.addf", [called, b.source(made)], MATRIX)
        label = f"^bb{b.count}"
        b.op("cf.br", [total, b.op("arith.addi", [count, count], "i32")], "", f"[{label}]")
        passed, count = b.value(MATRIX), b.value("i32")
        b.lines.append(f"{label}({passed.name}: {MATRIX}, {count.name}: i32):")
        made.append(passed)
    step = f'function_type = ({MATRIX}, i32) -> {MATRIX}, sym_name = "step"'
    declaration = f'"func.func"() <{{{step}, sym_visibility = "private"}}> ({{}}) : () -> ()\n'
    return declaration + b.function(b.ends(made))


def layouts(ops: int, shape: str) -> str:
    """Elementwise ops between reshapes and transposes."""
    b = Builder(ops, shape, MATRIX)
    made = list(b.arguments)
    while not b.full:
        flat = b.op("stablehlo.reshape", [b.source(made)], "tensor<4x16xf32>")
        square = b.op("stablehlo.reshape", [b.op("stablehlo.tanh", [flat], flat.type)], MATRIX)
        turned = b.op("stablehlo.transpose", [square], MATRIX, "<{permutation = array<i64: 1, 0>}>")
        made.append(b.op("stablehlo.add", [turned, b.source(made)], MATRIX))
    return b.function(b.ends(made))


def nested_calls(ops: int) -> str:
    """Functions that each call the one before twice, so that inlining would double at each."""
    functions = []
    for level in range(max(ops // 5, 1)):
        b = Builder(5, "deep", MATRIX)
        value = _layer(b, b.arguments[0])
        for _ in range(2 if level else 0):
            value = b.op("func.call", [value], MATRIX, f"<{{callee = @f{level - 1}}}>")
        functions.append(b.function([value], f"f{level}"))
    return "".join(functions)


def many_calls(ops: int) -> str:
    """One function that calls many small ones, each from several places."""
    functions = []
    for number in range(max(ops // 10, 1)):
        b = Builder(3, "deep", MATRIX)
        functions.append(b.function([_layer(b, b.arguments[0])], f"f{number}"))
    b = Builder(ops - 3 * len(functions), "shared", MATRIX)
    made = list(b.arguments)
    while not b.full:
        callee = f"<{{callee = @f{b.random.randrange(len(functions))}}}>"
        made.append(b.op("func.call", [b.source(made)], MATRIX, callee))
    return "".join(functions) + b.function(b.ends(made))


def _layer(b: Builder, value: Value) -> Value:
    turned = b.op("stablehlo.transpose", [value], MATRIX, "<{permutation = array<i64: 1, 0>}>")
    return b.op("stablehlo.dot", [turned, value], MATRIX)


def reshapes(count: int) -> str:
    """A stack of reshapes between shapes that share few strides."""
    b = Builder(count, "deep", "tensor<720xf32>")
    value = b.arguments[0]
    shapes = ["8x90", "9x16x5", "45x16", "3x10x24", "20x36", "5x6x4x6", "48x15"]
    for step in range(count):
        value = b.op("stablehlo.reshape", [value], f"tensor<{shapes[step % len(shapes)]}xf32>")
    return b.function([value])


def regions(ops: int, shape: str) -> str:
    """Dispatch regions that each take a small constant."""
    b = Builder(ops, shape, MATRIX)
    made, workload, constants = list(b.arguments), b.constant(64), list[Value]()
    while not b.full:
        if shape != "shared" or len(constants) < 10:
            constants.append(b.constant(f"dense<{b.count}.0>", MATRIX))
        start, x, c = len(b.lines), b.value(MATRIX), b.value(MATRIX)
        b.op("iree.return", [b.op("stablehlo.add", [x, c], MATRIX)])
        operands = [workload, b.source(made), b.random.choice(constants[-10:])]
        made.append(b.op("iree.dispatch_region", operands, MATRIX, f"({b.region(start, x, c)})"))
    return b.function(b.ends(made))


def statistics(ops: int, shape: str) -> str:
    """Matrix products and sums, with a range on every result."""
    b = Builder(ops, shape, MATRIX)

    def measured(value: Value) -> Value:
        low, high = -b.random.uniform(1, 4), b.random.uniform(1, 4)
        range_ = f"{{layerStats = dense<[{low:.3f}, {high:.3f}]> : tensor<2xf32>}}"
        return b.op("quant.stats", [value], MATRIX, range_)

    made = [measured(b.arguments[0])]
    while not b.full:
        product = measured(b.op("fxpmath.real_matmul", [b.source(made), b.weights(8)], MATRIX))
        made.append(measured(b.op("fxpmath.real_add_ew", [product, b.source(made)], MATRIX)))
    return b.function(b.ends(made))
