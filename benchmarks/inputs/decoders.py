"""Decoders with random weights, in folders as Optimum exports them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from quantsat.ir.tensors import Array


@dataclass(frozen=True)
class Sizes:
    words: int = 300
    width: int = 96
    hidden: int = 200
    heads: int = 2
    layers: int = 2
    context: int = 256


class _Graph:
    """Each layer's weights follow from its name, so every form of a model has the same."""

    def __init__(self, sizes: Sizes, prefix: str = "") -> None:
        self.sizes, self._prefix = sizes, prefix
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, Array] = {}
        self.outputs: dict[str, str] = {}

    def add(self, op_type: str, *operands: str | Array | list[int], **attributes: Any) -> str:
        name = f"{self._prefix}{op_type}{len(self.nodes)}"
        names = [
            each if isinstance(each, str) else f"{name}.{at}" for at, each in enumerate(operands)
        ]
        self.constants |= {
            n: np.array(e) for n, e in zip(names, operands, strict=True) if not isinstance(e, str)
        }
        self.nodes.append(helper.make_node(op_type, names, [name], name, **attributes))
        return name

    def weights(self, name: str, *shape: int, scale: float, mean: float = 0) -> str:
        if name not in self.constants:
            numbers = np.random.default_rng(list(name.encode())).standard_normal(shape, np.float32)
            self.constants[name] = numbers * np.float32(scale) + np.float32(mean)
        return name

    def dense(self, x: str, name: str, inputs: int, outputs: int) -> str:
        return self.add("MatMul", x, self.weights(name, inputs, outputs, scale=inputs**-0.5))

    def table(self) -> str:
        """As in a trained model, a few channels are far larger than the rest."""
        if "table" not in self.constants:
            self.weights("table", self.sizes.words, self.sizes.width, scale=1)
            self.constants["table"][:, ::32] *= 8
        return "table"

    def norm(self, x: str, name: str, scale: float = 1) -> str:
        squares = self.add("ReduceMean", self.add("Pow", x, np.array(2, np.float32)), [-1])
        length = self.add("Sqrt", self.add("Add", squares, np.array(1e-5, np.float32)))
        gain = self.weights(name, self.sizes.width, scale=scale / 5, mean=scale)
        return self.add("Mul", gain, self.add("Div", x, length))

    def heads(self, x: str, name: str) -> str:
        width = self.sizes.width
        split = self.add("Reshape", self.dense(x, name, width, width), [0, 0, self.sizes.heads, -1])
        return self.add("Transpose", split, perm=[0, 2, 1, 3])

    def attend(self, x: str, name: str, keys: str, values: str, *, is_causal: bool) -> str:
        queries, width = self.heads(x, f"{name}.query"), self.sizes.width
        scores = self.add("MatMul", queries, self.add("Transpose", keys, perm=[0, 1, 3, 2]))
        scores = self.add("Mul", scores, np.array((self.sizes.heads / width) ** 0.5, np.float32))
        if is_causal:
            shape = self.add("Shape", scores, start=2)
            seen = self.add(
                "Sub",
                self.add("Gather", shape, np.array(1)),
                self.add("Gather", shape, np.array(0)),
            )
            later = self.add("Expand", np.array(-1e9, np.float32), shape)
            scores = self.add(
                "Add", scores, self.add("Trilu", later, self.add("Add", seen, np.array(1)))
            )
        mixed = self.add("MatMul", self.add("Softmax", scores), values)
        joined = self.add("Reshape", self.add("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, width])
        return self.dense(joined, f"{name}.out", width, width)

    def feed_forward(self, x: str, name: str) -> str:
        width, hidden, normed = self.sizes.width, self.sizes.hidden, self.norm(x, f"{name}.gain")
        gate, up = (self.dense(normed, f"{name}.{each}", width, hidden) for each in ("gate", "up"))
        down = self.dense(
            self.add("Mul", self.add("Sigmoid", gate), up), f"{name}.down", hidden, width
        )
        return self.add(
            "Add", x, self.add("Add", down, self.weights(f"{name}.bias", width, scale=0.1))
        )

    def decode(self, *, has_encoder: bool, has_cache: bool) -> None:
        x = self.add("Gather", self.table(), "input_ids")
        for layer in range(self.sizes.layers):
            for part in (".decoder", ".encoder") if has_encoder else ("",):
                name, is_own = f"{layer}{part}", part != ".encoder"
                normed = self.norm(x, f"{name}.gain")
                for kind in "key", "value":
                    cached = f"past_key_values.{name}.{kind}"
                    if is_own or not has_cache:
                        new = self.heads(
                            normed if is_own else "encoder_hidden_states", f"{name}.{kind}"
                        )
                        cached = self.add("Concat", cached, new, axis=2) if has_cache else new
                    self.outputs[f"present.{name}.{kind}"] = cached
                *_, keys, values = self.outputs.values()
                x = self.add("Add", x, self.attend(normed, name, keys, values, is_causal=is_own))
            x = self.feed_forward(x, f"{layer}.mlp")
        normed = self.norm(x, "gain", self.sizes.width**-0.5)
        logits = self.add("MatMul", normed, self.add("Transpose", self.table(), perm=[1, 0]))
        self.outputs = {"logits": logits, **self.outputs}

    def graph(self, inputs: list[str], *, is_branch: bool = False) -> onnx.GraphProto:
        names = {self._prefix + name: value for name, value in self.outputs.items()}
        copies = [helper.make_node("Identity", [value], [name]) for name, value in names.items()]
        stored = (
            [] if is_branch else [numpy_helper.from_array(a, n) for n, a in self.constants.items()]
        )
        declared = ([self._declare(name) for name in each] for each in (inputs, names))
        return helper.make_graph(
            self.nodes + copies, "graph", next(declared), next(declared), stored
        )

    def _declare(self, name: str) -> onnx.ValueInfoProto:
        heads, width = self.sizes.heads, self.sizes.width
        if name == "use_cache_branch":
            return helper.make_tensor_value_info(name, TensorProto.BOOL, [1])
        if name == "input_ids":
            return helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "length"])
        shape: list[str | int] = [
            "batch",
            f"{name} length",
            self.sizes.words if "logits" in name else width,
        ]
        if name.endswith(("key", "value")):
            shape = ["batch", heads, f"{name} length", width // heads]
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def write_decoder(folder: Path, sizes: Sizes) -> None:
    (net := _Graph(sizes)).decode(has_encoder=False, has_cache=True)
    _write_settings(folder, sizes)
    _save(net, ["input_ids", *_caches(net)], folder / "model.onnx")


def write_translator(folder: Path, sizes: Sizes) -> None:
    """An encoder, and its decoder in all three forms."""
    _write_settings(folder, sizes)
    encoder, merged = _Graph(sizes), _Graph(sizes)
    encoded = encoder.feed_forward(encoder.add("Gather", encoder.table(), "input_ids"), "encoder")
    encoder.outputs = {"last_hidden_state": encoder.norm(encoded, "encoder.last gain")}
    _save(encoder, ["input_ids"], folder / "encoder_model.onnx")
    branches: dict[str, Any] = {}
    for name, branch in ("decoder", "else_branch"), ("decoder_with_past", "then_branch"):
        own, nested = _Graph(sizes), _Graph(sizes, branch)
        for net in own, nested:
            net.decode(has_encoder=True, has_cache=branch == "then_branch")
        others = _caches(own) if branch == "then_branch" else ["encoder_hidden_states"]
        _save(own, ["input_ids", *others], folder / f"{name}_model.onnx")
        branches[branch] = nested.graph([], is_branch=True)
        merged.constants |= nested.constants
    merged.outputs = {name: f"chosen {name}" for name in own.outputs}
    merged.nodes = [
        helper.make_node("If", ["use_cache_branch"], [*merged.outputs.values()], None, **branches)
    ]
    inputs = ["input_ids", "encoder_hidden_states", *_caches(own), "use_cache_branch"]
    _save(merged, inputs, folder / "decoder_model_merged.onnx")


def write_text(path: Path, sizes: Sizes, lines: int, words: int, seed: int = 0) -> None:
    numbers = np.random.default_rng(seed).integers(sizes.words, size=(lines, words))
    path.write_text("\n".join(" ".join(f"w{number}" for number in line) for line in numbers))


def _caches(net: _Graph) -> list[str]:
    return [name.replace("present", "past_key_values") for name in net.outputs if name != "logits"]


def _save(net: _Graph, inputs: list[str], path: Path) -> None:
    """A model may be over 2 GB, so its large weights go straight to a data file."""
    large = {
        name: net.constants.pop(name) for name, a in [*net.constants.items()] if a.size > 1 << 12
    }
    graph, data = net.graph(inputs), path.with_name(f"{path.name}_data")
    with data.open("wb") as file:
        for name, array in large.items():
            tensor = graph.initializer.add(name=name, dims=array.shape, data_type=TensorProto.FLOAT)
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in {
                "location": data.name,
                "offset": file.tell(),
                "length": array.nbytes,
            }.items():
                tensor.external_data.add(key=key, value=str(value))
            array.tofile(file)
    net.constants |= large
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)]), path
    )


def _write_settings(folder: Path, sizes: Sizes) -> None:
    folder.mkdir(parents=True)
    words = {
        "type": "WordLevel",
        "vocab": {f"w{n}": n for n in range(sizes.words)},
        "unk_token": "w0",
    }
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "WhitespaceSplit"}}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer | {"model": words}))
    config = {"decoder_start_token_id": 0, "eos_token_id": 1, "n_positions": sizes.context}
    (folder / "config.json").write_text(json.dumps(config))
