"""Small .tflite models, built and run with LiteRT's own packages and nothing from quantsat."""

from typing import NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as fb
from ai_edge_litert.interpreter import Interpreter, OpResolverType

NAMES = {number: name for name, number in vars(fb.BuiltinOperator).items() if name.isupper()}
TYPES = {number: name for name, number in vars(fb.TensorType).items() if name.isupper()}


class Tensor(NamedTuple):
    index: int
    shape: tuple


class Model:
    def __init__(self):
        self.random = np.random.default_rng(0)
        self.table = fb.ModelT(3, [], [], "a test", [fb.BufferT()], None, [], [])
        self.graphs = []

    def graph(self, signature=None):
        self.graphs.append(Graph(self, signature))
        return self.graphs[-1]

    def buffer(self, data):
        self.table.buffers.append(fb.BufferT(np.frombuffer(bytes(data), np.uint8)))
        return len(self.table.buffers) - 1

    def bytes(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.table.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, folder):
        (path := folder / "model.tflite").write_bytes(self.bytes())
        return path


class Graph:
    def __init__(self, model, signature):
        self.model, self.random, self.makers = model, model.random, {}
        self.table = fb.SubGraphT([], [], [], [], signature or "body")
        self.index = len(model.table.subgraphs)
        model.table.subgraphs.append(self.table)
        self.signature = fb.SignatureDefT([], [], signature, self.index)
        model.table.signatureDefs += [self.signature] if signature else []

    def tensor(self, shape, dtype="float32", name=None, **fields):
        """A size of -1 is left open."""
        index, type = len(self.table.tensors), getattr(fb.TensorType, str(dtype).upper())
        tensor = fb.TensorT([abs(size) for size in shape], type, name=name or f"t{index}", **fields)
        tensor.shapeSignature = list(shape) if -1 in shape else None
        self.table.tensors.append(tensor)
        return Tensor(index, tuple(shape))

    def retype(self, tensor):
        """Give a tensor the shape that it is said to have."""
        table = self.table.tensors[tensor.index]
        table.shape, table.shapeSignature = np.abs(tensor.shape).tolist(), list(tensor.shape)

    def input(self, *shape, name="x", dtype="float32", make=None):
        tensor = self.tensor(shape, dtype, f"{name}:0")
        self.table.inputs.append(tensor.index)
        self.signature.inputs.append(fb.TensorMapT(name, tensor.index))
        sizes, make = tuple(map(abs, shape)), make or self.random.standard_normal
        self.makers[name] = lambda: make(sizes).astype(dtype)
        return tensor

    def output(self, *tensors):
        for tensor in tensors:
            self.signature.outputs.append(
                fb.TensorMapT(f"y{len(self.table.outputs)}", tensor.index)
            )
            self.table.outputs.append(tensor.index)

    def constant(self, value):
        array = np.asarray(value)
        if not isinstance(value, np.ndarray) or array.dtype == np.float64:
            array = array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
        return self.tensor(array.shape, array.dtype, buffer=self.model.buffer(array.tobytes()))

    def op(self, name, *operands, shape=None, dtype="float32", count=1, options=None, **fields):
        """Operands that are no tensors become constants. Results have the first one's shape."""
        inputs = [each if isinstance(each, Tensor) else self.constant(each) for each in operands]
        shape = inputs[0].shape if shape is None else shape
        results = [self.tensor(shape, dtype) for _ in range(count)]
        number = getattr(fb.BuiltinOperator, name.upper())
        version = 2 if name == "broadcast_to" else 1
        codes = self.model.table.operatorCodes
        codes.append(fb.OperatorCodeT(min(number, 127), fields.pop("code", None), version, number))
        indices = ([each.index for each in side] for side in (inputs, results))
        operator = fb.OperatorT(len(codes) - 1, *indices, **fields)
        if options:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(fb.BuiltinOptions, type(options).__name__[:-1])
        self.table.operators.append(operator)
        return results[0] if count == 1 else results

    def normal(self, *shape, scale=1.0):
        return self.random.normal(0, scale, shape).astype(np.float32)

    def conv(self, x, outputs, size=3, stride=1, fused="NONE", weights=None):
        *_, inputs = x.shape
        if weights is None:
            weights = self.normal(outputs, size, size, inputs, scale=inputs**-0.5 / size)
        shape = (x.shape[0], *(-(-each // stride) for each in x.shape[1:3]), outputs)
        options = fb.Conv2DOptionsT(0, stride, stride, getattr(fb.ActivationFunctionType, fused))
        bias = self.normal(outputs, scale=0.1)
        return self.op("conv_2d", x, weights, bias, shape=shape, options=options)

    def depthwise(self, x, multiplier=1):
        channels = x.shape[3] * multiplier
        constants = self.normal(1, 3, 3, channels, scale=1 / 3), self.normal(channels, scale=0.1)
        options = fb.DepthwiseConv2DOptionsT(0, 1, 1, multiplier)
        shape = (*x.shape[:3], channels)
        return self.op("depthwise_conv_2d", x, *constants, shape=shape, options=options)

    def dense(self, x, outputs):
        constants = (
            self.normal(outputs, x.shape[-1], scale=x.shape[-1] ** -0.5),
            self.normal(outputs),
        )
        options = fb.FullyConnectedOptionsT(keepNumDims=True)
        shape = (*x.shape[:-1], outputs)
        return self.op("fully_connected", x, *constants, shape=shape, options=options)

    def binary(self, name, x, y):
        return self.op(name, x, y, options=getattr(fb, f"{name.title()}OptionsT")())

    def reduce(self, name, x, *axes):
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        return self.op(name, x, list(axes), shape=shape, options=fb.ReducerOptionsT(True))

    def reshape(self, x, *shape):
        return self.op("reshape", x, list(shape), shape=shape)

    def feeds(self, count):
        return [{name: make() for name, make in self.makers.items()} for _ in range(count)]


def classifier(g):
    x = g.conv(g.input(1, 12, 12, 8), 32, fused="RELU")
    x = g.binary("add", x, g.conv(g.op("relu6", g.depthwise(x)), 32, size=1))
    x = g.conv(x, 64, stride=2, fused="RELU")
    g.output(g.dense(g.reshape(x, 1, 6 * 6 * 64), 48))


def with_everything():
    """Two signatures that share weights, a loop, a branch, metadata and an optional operand."""
    model = Model()
    main, other = model.graph("serving_default"), model.graph("other")
    test, step, then, otherwise = (model.graph() for _ in range(4))
    weights = main.normal(64, 64, scale=1 / 8)
    dense = {"options": fb.FullyConnectedOptionsT()}

    x = main.op("fully_connected", main.input(-1, 64), weights, Tensor(-1, ()), **dense)
    main.op("while", 0, x, count=2, options=fb.WhileOptionsT(test.index, step.index))
    counter, x = (Tensor(index, (-1, 64)) for index in main.table.operators[-1].outputs)
    main.table.tensors[counter.index].type = fb.TensorType.INT32
    main.retype(x)
    flag = main.op("greater", counter, 2, shape=(), dtype="bool")
    main.output(
        main.op("if", flag, x, shape=x.shape, options=fb.IfOptionsT(then.index, otherwise.index))
    )
    other.output(other.op("fully_connected", other.input(2, 64, name="z"), weights, **dense))

    counter, _ = test.input(name="i", dtype="int32"), test.input(-1, 64)
    test.output(test.op("less", counter, 3, dtype="bool"))
    counter, x = step.input(name="i", dtype="int32"), step.input(-1, 64)
    step.output(step.op("add", counter, 1, dtype="int32"), step.op("tanh", step.dense(x, 64)))
    then.output(then.dense(then.input(-1, 64), 64))
    otherwise.output(otherwise.op("neg", otherwise.input(-1, 64)))
    model.table.metadata.append(fb.MetadataT("notes", model.buffer(bytes(range(200)))))
    return model


def run(path, feeds, signature=None, *, xnnpack=True):
    """Each output, stacked over the feeds. Integer edges are converted by their own scales."""
    kernels = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(path), experimental_op_resolver_type=kernels)
    runner = interpreter.get_signature_runner(signature)
    inputs, outputs = runner.get_input_details(), runner.get_output_details()

    def given(name, array):
        scale, zero = inputs[name]["quantization"]
        if not scale:
            return array
        limits = np.iinfo(inputs[name]["dtype"])
        return np.clip(np.rint(array / scale) + zero, limits.min, limits.max).astype(limits.dtype)

    def real(name, array):
        scale, zero = outputs[name]["quantization"]
        return (array.astype(float) - zero) * scale if scale else array

    runs = [runner(**{name: given(name, array) for name, array in f.items()}) for f in feeds]
    return [real(name, np.stack([each[name] for each in runs])) for name in sorted(outputs)]


def operators(path):
    """Each operator's name, with the types of its operands and of its results."""
    model = fb.ModelT.InitFromPackedBuf(path.read_bytes())
    return [
        (
            NAMES[model.operatorCodes[op.opcodeIndex].builtinCode],
            *([TYPES[graph.tensors[i].type] for i in side if i >= 0] for side in sides),
        )
        for graph in model.subgraphs
        for op in graph.operators
        for sides in [(op.inputs, op.outputs)]
    ]
