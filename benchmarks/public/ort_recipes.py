"""ONNX Runtime's quantizers."""

from pathlib import Path
from typing import Any

import onnx
from onnxruntime.quantization import QuantType, quant_pre_process, quantize_dynamic, quantize_static

from benchmarks.public.opsets import INT4, PER_CHANNEL, load_at_least
from benchmarks.public.running import Feed


class _Reader:
    def __init__(self, feeds: list[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def minmax(model: Path, feeds: list[Feed], output: Path) -> None:
    _static(load_at_least(model, PER_CHANNEL), feeds, output, weight_type=QuantType.QInt8)


def int4(model: Path, feeds: list[Feed], output: Path) -> None:
    newer = load_at_least(model, INT4)
    ops = ["Conv", "MatMul", "Gemm", "Gather"]
    _static(newer, feeds, output, weight_type=QuantType.QInt4, op_types_to_quantize=ops)


def dynamic(model: Path, feeds: list[Feed], output: Path) -> None:
    quantize_dynamic(model, output, per_channel=True, weight_type=QuantType.QInt8)


def blockwise_int4(model: Path, feeds: list[Feed], output: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(
        load_at_least(model, INT4),
        block_size=64,
        accuracy_level=4,
        op_types_to_quantize=("MatMul", "Gather"),
    )
    quantizer.process()
    onnx.save(quantizer.model.model, output)


def _static(model: onnx.ModelProto, feeds: list[Feed], output: Path, **options: Any) -> None:
    prepared = output.with_name("prepared.onnx")
    quant_pre_process(model, prepared, skip_symbolic_shape=True)
    quantize_static(
        prepared,
        output,
        _Reader(feeds),
        per_channel=True,
        activation_type=QuantType.QUInt8,
        **options,
    )
