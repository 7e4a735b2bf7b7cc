"""Seeing the QDQ, QOperator and dynamic forms alike: as an operator on encoded tensors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quantsat.ir.attributes import as_int, as_ints
from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.formats.onnx import main_block, operand
from quantsat.ir.formats.onnx.model import domain_and_type
from quantsat.ir.formats.onnx.types import UNKNOWN
from quantsat.ir.interfaces.onnx import output_axis_of
from quantsat.ir.types import FloatType, IntegerType, element_type
from quantsat.solver.backends.onnxruntime.check.fixed import FixedValues
from quantsat.solver.check.operators import Encoding, Operator
from quantsat.solver.targets import Target

_QUANTIZE = ("onnx.QuantizeLinear", "onnx.com.microsoft.QuantizeLinear")
_DEQUANTIZE = ("onnx.DequantizeLinear", "onnx.com.microsoft.DequantizeLinear")
_QUANTIZE_AT_RUN_TIME = "onnx.DynamicQuantizeLinear"
_NOT_OPERATORS = (*_QUANTIZE, *_DEQUANTIZE, _QUANTIZE_AT_RUN_TIME, "onnx.Identity")
_CLAMPS = ("onnx.Relu", "onnx.Clip")
_U8 = IntegerType(8, "u")


class _Slots(NamedTuple):
    """The positions among an integer op's operands of one tensor's data, scale and zero point."""

    data: int | None
    scale: int | None = None
    zero_point: int | None = None


class _IntegerForm(NamedTuple):
    op_type: str
    operands: Sequence[_Slots | None]  # None stands for an operand that is no real number
    result: _Slots | None = None


_FIRST, _SECOND = _Slots(0, 1, 2), _Slots(3, 4, 5)
_UNARY = ("AveragePool", "GlobalAveragePool", "LeakyRelu", "ReduceMean", "Sigmoid", "Softmax")
_INTEGER_FORMS = {
    "QLinearConv": _IntegerForm("Conv", [_FIRST, _SECOND, _Slots(8)], _Slots(None, 6, 7)),
    "QGemm": _IntegerForm("Gemm", [_FIRST, _SECOND, _Slots(6)], _Slots(None, 7, 8)),
    "QLinearWhere": _IntegerForm(
        "Where", [None, _Slots(1, 2, 3), _Slots(4, 5, 6)], _Slots(None, 7, 8)
    ),
    **{
        f"QLinear{name}": _IntegerForm(name, [_FIRST, _SECOND], _Slots(None, 6, 7))
        for name in ("Add", "MatMul", "Mul")
    },
    **{f"QLinear{name}": _IntegerForm(name, [_FIRST], _Slots(None, 3, 4)) for name in _UNARY},
    "ConvInteger": _IntegerForm("Conv", [_Slots(0, None, 2), _Slots(1, None, 3)]),
    "MatMulInteger": _IntegerForm("MatMul", [_Slots(0, None, 2), _Slots(1, None, 3)]),
    "MatMulIntegerToFloat": _IntegerForm("MatMul", [_Slots(0, 2, 4), _Slots(1, 3, 5)]),
    "DynamicQuantizeMatMul": _IntegerForm("MatMul", [None, _Slots(1, 2, 3)]),
    "DynamicQuantizeLSTM": _IntegerForm("LSTM", [None, _Slots(1, 8, 9), _Slots(2, 10, 11)]),
    "QAttention": _IntegerForm("com.microsoft.Attention", [_Slots(0, 3, 6), _Slots(1, 4, 7)]),
}


def operators(module: Module, target: Target) -> Iterator[Operator]:
    """Every op that computes on real numbers when the model runs, in order."""
    return _Reader(module, target).operators()


class _Reader:
    def __init__(self, module: Module, target: Target) -> None:
        self._ops = list(main_block(module).walk())
        self._target = target
        self._fixed = FixedValues(module)
        # An integer tensor's encoding by what produced it, and by what reads it.
        self._produced: dict[Value, Encoding] = {}
        self._consumed: dict[Value, Encoding] = {}
        self._dequantized: dict[Value, Encoding] = {}
        self._fused: set[Operation] = set()

    def operators(self) -> Iterator[Operator]:
        integer = {op: found for op in self._ops if (found := self._integer_operator(op))}
        for op in self._ops:
            self._note_conversion(op)
        for op in self._ops:
            if op in integer:
                yield self._with_run_time_scale(integer[op])
            elif op.name == "onnx.Identity" and op.operands[0] in self._dequantized:
                self._dequantized[op.result] = self._dequantized[op.operands[0]]
            elif op.name in _NOT_OPERATORS or op in self._fused or not op.results:
                continue
            elif found := self._on_storage(op) or self._qdq_group(op):
                yield found

    def _note_conversion(self, op: Operation) -> None:
        if op.name == _QUANTIZE_AT_RUN_TIME:
            self._produced[op.results[0]] = Encoding(_U8, scale_from="runtime")
        elif op.name in (*_QUANTIZE, *_DEQUANTIZE) and op.operands and len(op.results) == 1:
            data = op.result if op.name in _QUANTIZE else op.operands[0]
            block_size = op.read("block_size", as_int, 0) or None
            encoding = self._encoding(data, op, _FIRST, op.read("axis", as_int, 1), block_size)
            if op.name in _QUANTIZE:
                self._produced[data] = encoding
            else:
                self._consumed[data] = self._dequantized[op.result] = encoding

    def _encoding(
        self, data: Value, op: Operation, slots: _Slots, axis: int | None, block: int | None = None
    ) -> Encoding:
        scale, zero = (None if slot is None else operand(op, slot) for slot in slots[1:])
        scales, values = self._fixed.array(scale), self._fixed.array(data)
        if scales is None or scales.size == 1:
            axis = block = None
        elif axis is not None and values is not None and values.ndim:
            axis %= values.ndim
        storage = element_type((zero or data).type)
        has_integers = values is not None and values.size and isinstance(storage, IntegerType)
        return Encoding(
            _U8 if storage == UNKNOWN else storage,
            scales,
            self._fixed.array(zero) if zero else np.zeros((), int),
            axis,
            block,
            "range" if scale is None or scale in self._fixed else "runtime",
            data in self._fixed,
            (int(values.min()), int(values.max())) if values is not None and has_integers else None,
            None if values is None else values.ndim,
        )

    def _integer_operator(self, op: Operation) -> Operator | None:
        domain, op_type = domain_and_type(op)
        if domain not in ("", "com.microsoft") or not (op.operands and op.results):
            return None
        if op_type == "MatMulNBits":
            return self._blocked_matmul(op)
        form = _INTEGER_FORMS.get(op_type)
        if op_type == "QLinearConcat":
            triples = [_Slots(i, i + 1, i + 2) for i in range(2, len(op.operands), 3)]
            form = _IntegerForm("Concat", triples, _Slots(None, 0, 1))
        if form is None:
            return None
        name = f"onnx.{form.op_type}"
        operands: dict[int, Encoding | None] = {}
        if op_type.startswith("DynamicQuantize"):
            operands[0] = Encoding(_U8, scale_from="runtime")
        for index, slots in enumerate(form.operands):
            if slots and slots.data is not None and (data := operand(op, slots.data)):
                # These ops have no axis attribute: a scale that varies is one for each channel.
                axis = output_axis_of(name, op, rank=0)
                operands[index] = self._consumed[data] = self._encoding(data, op, slots, axis)
        result = None
        if form.result and form.result.scale is not None and operand(op, form.result.scale):
            result = self._encoding(op.results[0], op, form.result, None)
            self._produced[op.results[0]] = result
        return Operator(op, name, operands, {0: result}, is_integer=True)

    def _with_run_time_scale(self, operator: Operator) -> Operator:
        """MatMulInteger takes no scales, so only its operand's producer shows their source."""
        first, source = operator.operands.get(0), self._produced.get(operator.op.operands[0])
        if first is None or source is None or first.scale is not None:
            return operator
        return replace(operator, operands=operator.operands | {0: source})

    def _blocked_matmul(self, op: Operation) -> Operator:
        """MatMulNBits packs unsigned integers, whose zero point is mid-range unless it is given."""
        bits = op.read("bits", as_int, 4)
        if bits not in (2, 4, 8):
            raise op.error(f"cannot have {bits} bits")

        def unpacked_extremes(index: int) -> tuple[int, int] | None:
            packed = self._fixed.array(operand(op, index))
            if packed is None or packed.dtype != np.uint8 or not packed.size:
                return None
            present = np.flatnonzero(np.bincount(packed.ravel()))
            fields = (present[:, np.newaxis] >> np.arange(0, 8, bits)) % (1 << bits)
            return int(fields.min()) - (1 << bits - 1), int(fields.max()) - (1 << bits - 1)

        weights = Encoding(
            IntegerType(bits),
            zero_point=np.array(unpacked_extremes(3) or 0),
            block_size=op.read("block_size", as_int, 0),
            is_constant=True,
            extremes=unpacked_extremes(1),
        )
        input = Encoding(IntegerType(8), scale_from="runtime-blocks")
        return Operator(op, "onnx.MatMul", {0: input, 1: weights}, {0: None}, is_integer=True)

    def _on_storage(self, op: Operation) -> Operator | None:
        """An op such as MaxPool that runs on the stored integers, between two integer ops."""
        rule = self._target.rule_for.get(op.name)
        operands = {i: self._produced[v] for i, v in enumerate(op.operands) if v in self._produced}
        if 0 not in operands or op.results[0] in self._fixed:
            return None
        if op.name in ("onnx.Cast", "onnx.Shape", "onnx.Size", "onnx.ArgMax", "onnx.ArgMin"):
            return None
        outputs = op.results if op.name == "onnx.Split" else op.results[:1]
        self._produced.update(dict.fromkeys(outputs, operands[0]))
        if not (rule and rule.coupled):
            return None
        results = {i: self._consumed.get(v, operands[0]) for i, v in enumerate(outputs)}
        return Operator(op, op.name, dict(operands), dict(results))

    def _qdq_group(self, op: Operation) -> Operator | None:
        operands = {i: self._dequantized.get(v) for i, v in enumerate(op.operands) if _is_real(v)}
        self._pass_encoding_through(op, operands.get(0))
        real = [(index, value) for index, value in enumerate(op.results) if _is_real(value)]
        if op.results[0] in self._fixed or not (operands or real):
            return None
        may_fuse = bool(operands) and operands.get(0) is not None
        results = {index: self._result_encoding(value, may_fuse) for index, value in real}
        return Operator(op, op.name, operands, results)

    def _pass_encoding_through(self, op: Operation, encoding: Encoding | None) -> None:
        """Runtimes move a DequantizeLinear across ops that only rearrange, to form a group."""
        rule = self._target.rule_for.get(op.name)
        if encoding is None or rule is None or rule.rewrite != "direct-storage":
            return
        if encoding.axis is None:
            self._dequantized[op.results[0]] = encoding
        elif op.name == "onnx.Transpose" and encoding.rank:
            order = op.read("perm", as_ints, list(range(encoding.rank))[::-1])
            if encoding.axis in order:
                self._dequantized[op.result] = replace(encoding, axis=order.index(encoding.axis))

    def _result_encoding(self, value: Value, may_fuse: bool) -> Encoding | None:
        """That of the QuantizeLinear which alone takes a result, perhaps after a fused clamp."""
        clamp = next(iter(value.users), None)
        if may_fuse and clamp and len(value.users) == 1 and clamp.name in _CLAMPS:
            if encoding := self._result_encoding(clamp.result, may_fuse=False):
                self._fused.add(clamp)
            return encoding
        if value.users and all(user.name in _QUANTIZE for user in value.users):
            return self._produced.get(next(iter(value.users)).results[0])
        return None


def _is_real(value: Value) -> bool:
    return value.type == UNKNOWN or isinstance(element_type(value.type), FloatType)
