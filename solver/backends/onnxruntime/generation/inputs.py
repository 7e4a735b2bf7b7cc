"""What a decoder is fed beside its tokens: masks, positions and its cache."""

from collections.abc import Mapping

import numpy as np
from onnx import GraphProto, ValueInfoProto, helper

from quantsat.ir.errors import InputError
from quantsat.ir.tensors import Array
from quantsat.solver.backends.onnxruntime.generation.layout import BRANCH, PAST, PRESENT, Settings

TOKENS = "input_ids"
ENCODED = "encoder_hidden_states"
ENCODER_MASK = "encoder_attention_mask"


class DecoderInputs:
    def __init__(self, graph: GraphProto, settings: Settings, place: str) -> None:
        optional = {tensor.name for tensor in graph.initializer}
        self._dtypes = {
            each.name: helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type or 1)
            for each in graph.input
            if each.name not in optional
        }
        self.outputs = [each.name for each in graph.output]
        self._empty = {
            each.name: np.zeros(_empty_shape(each, settings, place), self._dtypes[each.name])
            for each in graph.input
            if each.name.startswith(PAST)
        }
        self._place = place
        known = {*_beside(np.zeros((1, 1)), 0), *self._empty, ENCODED, ENCODER_MASK}
        if odd := [name for name in self._dtypes if name not in known]:
            raise InputError(
                f"nothing says what to feed the input {', '.join(map(repr, odd))}", place
            )

    def feed(self, tokens: Array, seen: int, carried: Mapping[str, Array]) -> dict[str, Array]:
        """For tokens after `seen` others. `carried` has the encoder's results and the cache."""
        arrays = {**self._empty, **carried, **_beside(tokens, seen)}
        if missing := self._dtypes.keys() - arrays.keys():
            raise InputError(f"the folder has no encoder to give it '{min(missing)}'", self._place)
        return {name: arrays[name].astype(each, copy=False) for name, each in self._dtypes.items()}

    def require_cache_from(self, outputs: list[str]) -> None:
        if missing := self._empty.keys() - set(map(past_of, outputs)):
            raise InputError(
                f"its cache cannot be worked out: no output goes with '{min(missing)}'",
                self._place,
            )


def past_of(output: str) -> str:
    return output.replace(PRESENT, "past_key_values", 1)


def _beside(tokens: Array, seen: int) -> dict[str, Array]:
    positions = np.arange(seen, seen + tokens.shape[1])
    return {
        TOKENS: tokens,
        "attention_mask": np.ones((1, seen + tokens.shape[1])),
        "position_ids": positions[None],
        "cache_position": positions,
        "token_type_ids": np.zeros(tokens.shape),
        BRANCH: np.array([seen > 0]),
    }


def _empty_shape(input: ValueInfoProto, settings: Settings, place: str) -> list[int]:
    """A batch of one, with no positions in it."""
    _, *dims = input.type.tensor_type.shape.dim or [None]
    sizes = [
        dim.dim_value or (0 if "seq" in dim.dim_param or "len" in dim.dim_param else None)
        for dim in dims
        if dim is not None
    ]
    if 0 not in sizes and None in sizes:
        sizes[sizes.index(None)] = 0
    if sizes and sizes[-1] is None:
        sizes[-1] = settings.head_size
    if sizes.count(0) != 1 or None in sizes:
        raise InputError(
            f"its cache cannot be worked out: '{input.name}' needs a shape with one open length, "
            "and the rest fixed there or by config.json",
            place,
        )
    return [1, *(size or 0 for size in sizes)]
