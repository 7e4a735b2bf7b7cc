import itertools

import numpy as np
import onnx
import pytest
from onnx import helper

from quantsat.ir.errors import InputError
from quantsat.ir.formats.onnx import opset, read, to_proto
from quantsat.ir.formats.onnx.upgrade import OLDEST_OPSET, RULES
from tests.onnx_models import Builder, assert_same_results, op_types

REDUCTIONS = ["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


def scatter(b, x):
    return b.Scatter(x, np.ones((1, 4, 5, 6), np.int64), b.normal(1, 4, 5, 6), axis=1)


def roi_align(b, x):
    boxes = np.array([[0.5, 1, 4, 3.5]], np.float32)
    return b.RoiAlign(x, boxes, [1], output_height=2, output_width=2)


def local_function(b, x):
    node = helper.make_node("Softmax", ["x"], ["y"])
    b.model.functions.append(
        helper.make_function("local", "F", ["x"], ["y"], [node], b.model.opset_import)
    )
    return b.F(x, domain="local")


def in_a_branch(b, x):
    with b.subgraph() as branch:
        b.output(b.Softmax(b.Unsqueeze(x, axes=[0])))
    return b.If(True, then_branch=branch, else_branch=branch)


CASES = [
    (7, lambda b, x: b.BatchNormalization(x, *[b.normal(4) ** 2] * 4, spatial=1)),
    (7, lambda b, x: b.Upsample(x, scales=[1.0, 1.0, 1.7, 3.0])),
    (9, lambda b, x: b.Upsample(x, [1.0, 1.0, 2.0, 2.5], mode="linear")),
    (8, lambda b, x: b.ImageScaler(x, scale=0.5, bias=[1.0, 2.0, 3.0, -4.0])),
    (9, lambda b, x: b.Crop(x, border=[1, 2, 0, 1])),
    (7, lambda b, x: b.Crop(x, border=[2, 1, 0, 0], scale=[2, 3])),
    (9, lambda b, x: b.Affine(x, alpha=2.0, beta=-1.0)),
    (9, lambda b, x: b.Scale(x, scale=3.0)),
    (9, lambda b, x: b.ScaledTanh(x, alpha=2.0, beta=0.5)),
    (9, lambda b, x: b.ParametricSoftplus(x, alpha=2.0, beta=0.5)),
    (9, lambda b, x: b.ThresholdedRelu(x, alpha=0.5)),
    (9, lambda b, x: b.DynamicSlice(x, [1], [3], [2])),
    (8, lambda b, x: b.MeanVarianceNormalization(x)),
    (8, lambda b, x: b.MeanVarianceNormalization(x, across_channels=1)),
    (8, lambda b, x: b.MeanVarianceNormalization(x, normalize_variance=0)),
    (9, lambda b, x: b.MeanVarianceNormalization(x)),
    (10, lambda b, x: b.Resize(x, [1.0, 1.0, 0.7, 1.6])),
    (10, lambda b, x: b.Resize(x, b.Abs([1.0, 1.0, 1.5, 0.6]))),
    (10, lambda b, x: b.Resize(x, [1.0, 1.0, 0.7, 1.6], mode="linear")),
    (9, lambda b, x: b.Slice(x, starts=[1, 1], ends=[2, 1000])),
    (9, lambda b, x: b.Slice(x, starts=[1], ends=[-1], axes=[3])),
    (9, lambda b, x: b.TopK(x, k=2, outputs=2)[0]),
    (9, scatter),
    (10, lambda b, x: b.Clip(b.Clip(x, max=0.5), min=-0.1)),
    (10, lambda b, x: b.Pad(x, pads=[0, 0, 1, 2] * 2, value=1.5)),
    (10, lambda b, x: b.Pad(x, pads=[0, 0, 1, 2] * 2, mode="reflect")),
    (10, lambda b, x: b.Dropout(x, ratio=0.3)),
    (10, roi_align),
    (11, lambda b, x: b.Softmax(x)),
    (11, lambda b, x: b.LogSoftmax(x, axis=-2)),
    (11, lambda b, x: b.Hardmax(x, axis=2)),
    (11, lambda b, x: b.Softmax(b.GlobalMaxPool(x))),
    (11, lambda b, x: b.Squeeze(b.Squeeze(b.Unsqueeze(x, axes=[0, 3]), axes=[0]))),
    (11, lambda b, x: b.Split(x, split=[1, 3], axis=1, outputs=2)[1]),
    (11, lambda b, x: b.Split(x, axis=3, outputs=3)[1]),
    (11, lambda b, x: b.LayerNormalization(x, b.normal(6), b.normal(6))),
    (11, local_function),
    (11, in_a_branch),
    (13, lambda b, x: b.ReduceMean(x)),
    (16, lambda b, x: b.GridSample(x, b.normal(2, 3, 3, 2), mode="bicubic")),
    (17, lambda b, x: b.DFT(b.Unsqueeze(x, [-1]))),
    *((12, lambda b, x, k=k: getattr(b, f"Reduce{k}")(x, axes=[1, -1])) for k in REDUCTIONS),
]


@pytest.mark.parametrize("target", [14, 21])
@pytest.mark.parametrize(("version", "build"), CASES)
def test_an_upgraded_model_gives_the_same_results(tmp_path, version, build, target):
    b = Builder(opset=version)
    b.output(build(b, b.input("n", 4, 5, 6)))
    module = read(b.save(tmp_path), min_opset=target)
    assert opset(module) == max(version, target)
    assert_same_results(b.model, to_proto(module), [b.feed(free=2)], tolerance=1e-6)


def test_softmax_on_the_last_axis_stays_one_op(tmp_path):
    b = Builder(opset=11)
    b.output(b.Softmax(b.Reshape(b.input("n", 6), b.input(3, dtype=np.int64)), axis=2))
    assert op_types(to_proto(read(b.save(tmp_path), min_opset=14)).graph) == op_types(b.graph)


def test_every_attribute_that_onnx_dropped_or_redefined_has_a_rule():
    schemas = [s for s in onnx.defs.get_all_schemas_with_history() if not s.domain]
    schemas.sort(key=lambda schema: (schema.name, schema.since_version))
    changed = {
        (new.since_version, new.name)
        for old, new in itertools.pairwise(schemas)
        if old.name == new.name and new.since_version > OLDEST_OPSET
        for name, attribute in old.attributes.items()
        if name not in new.attributes
        or new.attributes[name].default_value != attribute.default_value
    }
    assert len(changed) > 20
    assert changed <= {(version, name) for version, rules in RULES.items() for name in rules}


def test_an_opset_that_nothing_runs_is_refused(tmp_path):
    b = Builder(opset=6)
    b.output(b.Relu(b.input(2)))
    with pytest.raises(InputError, match="opset 6"):
        read(b.save(tmp_path), min_opset=13)
