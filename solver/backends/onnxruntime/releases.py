"""Which release of ONNX Runtime loads what. Each figure was found by loading a model in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from quantsat.ir.attributes import as_int, int_attribute
from quantsat.ir.core import Module, Operation
from quantsat.ir.errors import InputError
from quantsat.ir.formats import onnx
from quantsat.ir.formats.onnx import model
from quantsat.ir.types import IntegerType, element_type
from quantsat.solver.backends.onnxruntime.runtime import VERSION
from quantsat.solver.options import OLDEST_RUNTIME, Release, parse_release

_INSTALLED = parse_release(VERSION)
# The highest number that each release loads. Releases that raised none are left out.
_OPSETS = {(1, 17): 20, (1, 18): 21, (1, 21): 22, (1, 24): 25, (1, 25): 26, (1, 32): 28}
_ML_OPSETS = {(1, 17): 4, (1, 18): 5}
_IR_VERSIONS = {(1, 17): 9, (1, 18): 10, (1, 23): 11, (1, 24): 13, (1, 32): 14}

_WITH_8_BIT_BLOCKS, _WITH_INT4_CAST = (1, 22), (1, 23)
_WITH_2_BIT_BLOCKS = (1, 29)  # From 1.24 on they load, and take a hundred times as long.
_OPSET_OF_BITWISE_OR, _OPSET_OF_INT4, _LAST_OPSET_WITH_QUANTIZE = 18, 21, 27
_IR_VERSION = model.PREFIX + "ir_version"


@dataclass(frozen=True)
class Features:
    """What a result may use, given its float model and the oldest release that must load it."""

    release: Release
    has_fixed_scales: bool
    """Whether there is a QuantizeLinear for the model's opset."""
    joins_planes: bool
    casts_int4: bool

    @classmethod
    def of(cls, module: Module, runtime_version: str | None) -> Self:
        release = parse_release(runtime_version) if runtime_version else _INSTALLED
        if runtime_version and (needed := _release_for_opsets(module)) > release:
            raise InputError(
                f"the model, at opset {onnx.opset(module)}, needs ONNX Runtime {named(needed)}; "
                "export it with a lower opset",
                f"runtime_version {runtime_version}",
            )
        return cls(
            release,
            has_fixed_scales=onnx.opset(module) <= _LAST_OPSET_WITH_QUANTIZE,
            joins_planes=onnx.can_upgrade(module, _OPSET_OF_BITWISE_OR),
            casts_int4=release >= _WITH_INT4_CAST and onnx.can_upgrade(module, _OPSET_OF_INT4),
        )

    @property
    def has_8_bit_blocks(self) -> bool:
        return self.release >= _WITH_8_BIT_BLOCKS

    @property
    def has_2_bit_blocks(self) -> bool:
        return self.release >= _WITH_2_BIT_BLOCKS

    def set_versions(self, module: Module) -> None:
        """Raise a lowered model's opset as far as its ops need, and cap its IR version."""
        if any(map(_casts_int4, module.walk())):
            onnx.upgrade(module, _OPSET_OF_INT4)
        if any(op.name == "onnx.BitwiseOr" for op in module.walk()):
            onnx.upgrade(module, _OPSET_OF_BITWISE_OR)
        most = max(number for release, number in _IR_VERSIONS.items() if release <= self.release)
        if self.release < _INSTALLED and _ir_version(module) > most:
            model.main_function(module).set_attribute(_IR_VERSION, int_attribute(most))


def oldest_release(module: Module) -> Release:
    """That loads a result. It goes by the opsets and by the ops that quantization adds."""

    def releases() -> Iterator[Release]:
        yield from (_release_for_opsets(module), _first_with(_IR_VERSIONS, _ir_version(module)))
        for op in module.walk():
            if _casts_int4(op):
                yield _WITH_INT4_CAST
            elif op.name == "onnx.com.microsoft.MatMulNBits":
                by_bits = {2: _WITH_2_BIT_BLOCKS, 8: _WITH_8_BIT_BLOCKS}
                yield by_bits.get(op.read("bits", as_int, 4), OLDEST_RUNTIME)

    return max(OLDEST_RUNTIME, *releases())


def named(release: Release) -> str:
    return "{}.{}".format(*release)


def _release_for_opsets(module: Module) -> Release:
    opsets = model.opsets(module)
    return max(
        _first_with(_OPSETS, opsets.get("", 0)),
        _first_with(_ML_OPSETS, opsets.get("ai.onnx.ml", 0)),
    )


def _first_with(highest: dict[Release, int], number: int) -> Release:
    return next((release for release, most in highest.items() if number <= most), _INSTALLED)


def _ir_version(module: Module) -> int:
    return model.main_function(module).read(_IR_VERSION, as_int, 0)


def _casts_int4(op: Operation) -> bool:
    return op.name == "onnx.Cast" and element_type(op.operands[0].type) == IntegerType(4)
