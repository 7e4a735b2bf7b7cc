"""Folders that generate text, judged by running their files token by token."""

import json
import shutil

import numpy as np
import onnx
import pytest
from scipy.special import rel_entr, softmax

import quantsat
from benchmarks.inputs.decoders import Sizes, write_decoder, write_text, write_translator
from quantsat import InputError
from quantsat.solver.backends.onnxruntime.generation import rotation
from tests.onnx_models import op_types, session

SIZES = Sizes(context=64)
FRESH = np.random.default_rng(9).integers(SIZES.words, size=(8, 1, 48))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoder")
    write_decoder(folder / "export", SIZES)
    write_text(folder / "text.txt", SIZES, 100, 20)
    return folder / "export"


def quantize(source, output, **options):
    return quantsat.quantize(source, output, samples=source.parent / "text.txt", **options)


def stepwise(opening, stepping, tokens, given=()):
    """The logits, with each token after the first going through the cache."""
    known, rows = dict(given), []
    for at in range(tokens.shape[1]):
        model = stepping if at else opening
        known |= {"input_ids": tokens[:, [at]], "use_cache_branch": np.array([at > 0])}
        empty = np.zeros((1, SIZES.heads, 0, SIZES.width // SIZES.heads), np.float32)
        logits, *cache = model.run(
            None, {e.name: known.get(e.name, empty) for e in model.get_inputs()}
        )
        names = (e.name.replace("present", "past_key_values") for e in model.get_outputs()[1:])
        known |= dict(zip(names, cache, strict=True))
        rows.append(logits[0, 0])
    return np.array(rows)


def logits_of(folder):
    model = session(folder / "model.onnx")
    return np.concatenate([stepwise(model, model, tokens) for tokens in FRESH])


def kl(expected, actual):
    return rel_entr(softmax(expected, 1), softmax(actual, 1)).sum(1).mean()


def weights_of(folder):
    return sum(file.stat().st_size for file in folder.glob("*.onnx*"))


def test_a_decoder_keeps_its_kl_and_its_files(source, tmp_path):
    report = quantize(source, output := tmp_path / "out", objective="size")
    assert {e.name for e in output.iterdir()} == {e.name for e in source.iterdir()}
    assert (output / "tokenizer.json").read_bytes() == (source / "tokenizer.json").read_bytes()
    assert 0.005 < kl(logits_of(source), logits_of(output)) <= 0.03
    assert (report.bytes, report.original_bytes) == (weights_of(output), weights_of(source))
    assert report.size_ratio < 0.3
    assert report.metrics.keys() == {"kl", "agreement", "perplexity", "float_perplexity"}
    assert ([each.name for each in report.outputs], report.prompt_speedup > 0) == (["logits"], True)

    write_text(tmp_path / "fresh.txt", SIZES, 100, 20, seed=1)
    compared = quantsat.compare(source, output, samples=tmp_path / "fresh.txt")
    assert compared.metrics["kl"] == pytest.approx(report.metrics["kl"], rel=0.25)


@pytest.mark.parametrize(
    ("kind", "most"),
    [("2-64", 1.5), ("4-32", 0.06), ("4-128", 0.08), ("6-64", 0.005), ("8-128", 6e-4)],
)
def test_each_width_is_right_where_blocks_do_not_divide_a_layer(source, tmp_path, kind, most):
    report = quantize(source, output := tmp_path / "out", pin=[f"*=blocks{kind}"], max_kl=50)
    assert kl(logits_of(source), logits_of(output)) < most
    graph = onnx.load(output / "model.onnx").graph
    tables = [e for e in graph.initializer if e.dims[:1] == [SIZES.words] and len(e.dims) == 3]
    assert len(tables) == (2 if kind[0] == "6" else 1), "the tied table is stored once"
    assert report.needs[-4:] == {"4": "1.17", "8": "1.22"}.get(kind[0], "1.29")


def test_an_older_runtime_gets_only_its_own_widths(source, tmp_path):
    report = quantize(source, tmp_path / "out", runtime_version="1.22", max_size=0.27)
    assert {
        each.kernel[:7] for each in report.layers if each.weights and "blocks" in each.kernel
    } <= {"blocks4", "blocks8"}


def test_the_rotation_changes_no_result_and_lowers_the_error(source, tmp_path, monkeypatch):
    expected, found = logits_of(source), {}
    for is_turned in True, False:
        monkeypatch.setenv("QUANTSAT_HOME", str(tmp_path / f"home {is_turned}"))
        if not is_turned:
            monkeypatch.setattr(rotation, "_pays", lambda *_: False)
        report = quantize(source, tmp_path / "out", pin=["*=float"])
        assert any(each.name.endswith("/gain") for each in report.layers) == is_turned
        np.testing.assert_allclose(logits_of(tmp_path / "out"), expected, atol=2e-3)
        quantize(source, tmp_path / "out", pin=["*=blocks4-64"], max_kl=50)
        found[is_turned] = kl(expected, logits_of(tmp_path / "out"))
    assert found[True] < found[False]


def layer_norm(net, x, name, scale=1):
    gain = net.weights(name, SIZES.width, scale=scale / 5, mean=scale)
    return net.add(
        "LayerNormalization", x, gain, net.weights(f"{name}.shift", SIZES.width, scale=scale / 5)
    )


def transposed_table(net):
    """As ONNX Runtime GenAI stores it: for the output layer."""
    return net.add(
        "Transpose", net.weights("matrix", SIZES.width, SIZES.words, scale=1), perm=[1, 0]
    )


@pytest.mark.parametrize(("part", "other"), [("norm", layer_norm), ("table", transposed_table)])
def test_other_forms_of_a_decoder_are_turned_and_tied_too(
    source, tmp_path, monkeypatch, part, other
):
    monkeypatch.setattr(f"benchmarks.inputs.decoders._Graph.{part}", other)
    monkeypatch.setattr(rotation, "_pays", lambda *_: True)
    write_decoder(tmp_path / "other/export", SIZES)
    shutil.copy(source.parent / "text.txt", tmp_path / "other")

    def read_as_stored(graph):
        if part == "table":
            [each for each in graph.node if each.op_type == "MatMul"][-1].input[1] = "matrix"

    export = edited(tmp_path / "other/export", tmp_path / "edited", read_as_stored)
    report = quantize(export, tmp_path / "out", pin=["*=blocks8-64"])
    assert any(each.name.endswith("/gain") for each in report.layers)
    assert report.size_ratio < 0.4
    assert kl(logits_of(export), logits_of(tmp_path / "out")) < 1e-3


def edited(source, folder, edit):
    shutil.copytree(source.parent, folder)
    model = onnx.load(path := folder / "export/model.onnx")
    edit(model.graph)
    onnx.save(model, path)
    (folder / "export/model.onnx_data").unlink()
    return path.parent


def test_a_stream_whose_channels_something_looks_at_is_not_turned(source, tmp_path):
    def squash(graph):
        graph.node.insert(1, onnx.helper.make_node("Tanh", ["raw"], graph.node[0].output))
        graph.node[0].output[0] = "raw"

    odd = edited(source, tmp_path / "odd", squash)
    quantize(odd, tmp_path / "out", pin=["*=float"])
    np.testing.assert_allclose(logits_of(tmp_path / "out"), logits_of(odd), atol=1e-4)


def test_without_samples_the_weights_get_8_bits(source, tmp_path):
    report = quantsat.quantize(source, tmp_path / "out", objective="size")
    assert report.size_ratio < 0.45
    assert kl(logits_of(source), logits_of(tmp_path / "out")) < 0.003


def test_every_form_of_a_decoder_shares_one_budget_with_its_encoder(tmp_path):
    write_translator(source := tmp_path / "export", sizes := Sizes(context=16))
    write_text(tmp_path / "text.txt", sizes, 40, 12)
    report = quantize(source, output := tmp_path / "out", max_size=0.31)
    assert (
        0.3 * weights_of(source) < weights_of(output) == report.bytes <= 0.31 * weights_of(source)
    )

    def logits(folder, *names):
        encoder, *decoders = (session(folder / f"{n}.onnx") for n in ("encoder_model", *names))
        states = (encoder.run(None, {"input_ids": tokens[:, -12:]})[0] for tokens in FRESH)
        return np.concatenate(
            [
                stepwise(*decoders, tokens[:, :12], {"encoder_hidden_states": each})
                for tokens, each in zip(FRESH, states, strict=True)
            ]
        )

    merged = logits(output, "decoder_model_merged", "decoder_model_merged")
    expected = logits(source, "decoder_model_merged", "decoder_model_merged")
    apart = logits(output, "decoder_model", "decoder_with_past_model")
    assert 0 < kl(expected, merged) == pytest.approx(kl(expected, apart), rel=0.2)
    assert kl(expected, merged) < 0.02
    assert op_types(onnx.load(output / "decoder_model_merged.onnx").graph)["MatMulNBits"] >= 38


def rename_cache(graph):
    graph.output[1].name = graph.node[-4].output[0] = "other"


def add_input(graph):
    graph.input.append(onnx.helper.make_tensor_value_info("mood", 1, [1]))


def open_shape(graph):
    graph.input[1].type.tensor_type.shape.dim[1].dim_param = "heads"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (rename_cache, "cannot be worked out: no output goes with 'past_key_values.0.key'"),
        (open_shape, "cannot be worked out: 'past_key_values.0.key' needs a shape"),
        (add_input, "nothing says what to feed the input 'mood'"),
    ],
)
def test_a_cache_that_cannot_be_worked_out_is_named(source, tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        quantize(edited(source, tmp_path / "odd", edit), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: (f / "model.onnx").unlink(), r"has no \.onnx file"),
        (lambda f: (f / "tokenizer.json").unlink(), r"need the model's tokenizer\.json"),
        (lambda f: (f / "config.json").write_text("{"), r"config\.json: is not JSON"),
        (lambda f: (f / "../text.txt").write_text("w1 " * 99), "too short: it has 99 tokens"),
        (lambda f: shutil.copy(f / "model.onnx", f / "copy.onnx"), "expected one decoder"),
    ],
)
def test_what_a_folder_lacks_is_named(source, tmp_path, change, message):
    change(copy := shutil.copytree(source.parent, tmp_path / "copy") / "export")
    with pytest.raises(InputError, match=message):
        quantize(copy, tmp_path / "out")


def test_text_is_the_same_however_it_was_saved(source, tmp_path):
    lines = (source.parent / "text.txt").read_text().split("\n")
    (tmp_path / "A.TXT").write_bytes("\r\n".join(["\ufeff", *lines, ""]).encode())
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"text": line}) for line in lines))
    results = []
    for samples in source.parent / "text.txt", tmp_path / "A.TXT", tmp_path / "a.jsonl":
        quantsat.quantize(source, tmp_path / "out", samples=samples)
        results.append((tmp_path / "out/model.onnx_data").read_bytes())
    assert len(set(results)) == 1
