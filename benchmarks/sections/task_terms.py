"""Demands in the task's terms, samples as people have them, and judging other tools' models."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from scipy.special import log_softmax

from benchmarks.folders import data_folder, models_with
from benchmarks.measure import TOOLS, launch
from benchmarks.plan import Plan
from benchmarks.public.catalog import MODELS
from benchmarks.quantizers import peer_result, quantize, score_of
from benchmarks.sections.head_to_head import RIVALS
from benchmarks.sections.real_models import IMAGE_MODELS
from benchmarks.tables import header, row
from quantsat.ir.tensors import Array
from quantsat.solver.backends.onnxruntime.runtime import Session

_CLASSIFIERS = [*IMAGE_MODELS, "distilbert"]
_OF_SCORES = [
    ("min-agreement", 0.96),
    ("max-kl", 0.02),
    ("min-sqnr", 22),
    ("max-accuracy-drop", 0.02),
]
_OF_VECTORS = [("min-cosine", 0.99), ("min-cosine", 0.998), ("min-sqnr", 18), ("min-sqnr", 26)]
_DRAWS, _DRAWN, _BATCH = 2, 128, 16
_PROCESSORS = dict.fromkeys(IMAGE_MODELS, "config.json") | {
    "minilm": "tokenizer.json",
    "distilbert": "vocab.txt",
}


def agreement(plan: Plan) -> None:
    """With `--objective size`. Agreement is counted on the evaluation samples."""
    models = models_with(plan, _CLASSIFIERS)
    header("Model", "Asked", "Agreement", "Size", "SQNR")
    for name, asked in ((name, each) for name in _CLASSIFIERS for each in (0.93, 0.98)):
        flags = "--objective", "size", "--min-agreement", asked
        score = score_of(
            plan, models / name, quantize(plan, models / name, *flags, home="defaults").model
        )
        row(
            name,
            f"{asked:.0%}",
            f"{score['agreement']:.1%}",
            f"{score['size']:.3f}",
            f"{score['sqnr_db']:.1f} dB",
        )


def accuracy(plan: Plan) -> None:
    """With `--max-accuracy-drop 0.02`. An image's label is its file's name."""
    models, labels = models_with(plan, IMAGE_MODELS), plan.scratch / "labels.txt"
    labels.write_text(
        "\n".join(sorted(each.stem for each in _calibration_data(plan).glob("*.jpg")))
    )
    header("Model", "Size", "Top-1", "Float top-1")
    for folder in (models / name for name in IMAGE_MODELS):
        result = quantize(
            plan, folder, "--labels", labels, "--max-accuracy-drop", 0.02, home="defaults"
        )
        ours, original = (score_of(plan, folder, m) for m in (result.model, folder / "model.onnx"))
        row(
            folder.name,
            f"{ours['size']:.3f}",
            f"{ours['accuracy']:.1%}",
            f"{original['accuracy']:.1%}",
        )


def confidence(plan: Plan) -> None:
    """With `--objective size`, on 128 evaluation samples drawn at random. The other 384 are the
    fresh ones. A demand holds if their mean loss, less two standard errors, is within it.
    """
    models = models_with(plan, RIVALS)
    header("Model", "Draw", "Demand", "Allowed loss", "Fresh loss", "Standard error", "Holds")
    held, exactly = [], []
    for folder in (models / name for name in RIVALS):
        for draw in range(_DRAWS):
            for demand, limit, losses in _fresh_losses(plan, folder, draw):
                mean, error = losses.mean(), losses.std(ddof=1) / math.sqrt(len(losses))
                held.append(mean - 2 * error <= limit)
                exactly.append(mean <= limit)
                figures = (f"{each:.2g}" for each in (limit, mean, error))
                row(folder.name, draw, demand, *figures, "yes" if held[-1] else "no")
    print(f"\nOf {len(held)} demands, {sum(held)} hold, and {sum(exactly)} outright.")


def media(plan: Plan) -> None:
    """With no options, from arrays and from the JPEG files or sentences that they were made of."""
    models, text = models_with(plan, _PROCESSORS), plan.scratch / "text.txt"
    rows = (_calibration_data(plan) / "sentences.tsv").read_text().splitlines()
    text.write_text("\n".join(each.partition("\t")[0] for each in rows))
    header("Model", "From arrays", "Size", "From files", "Size")
    for name, file in _PROCESSORS.items():
        folder, cells = models / name, list[str]()
        files = _calibration_data(plan) if name in IMAGE_MODELS else text
        flags = "--processor", Path(hf_hub_download(MODELS[name].repository, file)).parent
        for samples in None, files:
            result = quantize(plan, folder, *flags, home="defaults", samples=samples)
            score = score_of(plan, folder, result.model)
            cells += f"{score['sqnr_db']:.1f} dB", f"{score['size']:.3f}"
        row(name, *cells)


def comparisons(plan: Plan) -> None:
    """The scorer's figure for each model's first peer, and after it that of `quantsat compare`."""
    models, report = models_with(plan, RIVALS), plan.scratch / "report.json"
    header("Model", "Peer", "Size", "SQNR", "Speedup", "Agreement", "Top-1")
    for name, (recipe, *_) in RIVALS.items():
        folder, labels = models / name, models / name / "labels.npy"
        rival = peer_result(plan, folder, recipe)
        flags = ["--samples", folder / "evaluation.npz", "--report", report]
        flags += ["--labels", labels] if labels.exists() else []
        launch(TOOLS / "quantsat", "compare", folder / "model.onnx", rival, *flags)
        theirs, ours = score_of(plan, folder, rival), json.loads(report.read_text())
        ours |= ours["metrics"] | {"size": ours["size_ratio"]}
        keys = "size", "sqnr_db", "speedup", "agreement", "accuracy"
        row(name, recipe, *(f"{theirs[k]:.4g}, {ours[k]:.4g}" if k in theirs else "" for k in keys))


def _calibration_data(plan: Plan) -> Path:
    return data_folder(plan) / "calibration"


def _fresh_losses(plan: Plan, folder: Path, draw: int) -> list[tuple[str, float, Array]]:
    """For each demand, its text, the loss that it allows, and each fresh sample's."""
    arrays, has_labels = dict(np.load(folder / "evaluation.npz")), (folder / "labels.npy").exists()
    order = np.random.default_rng(draw).permutation(len(next(iter(arrays.values()))))
    drawn, rest, samples = order[:_DRAWN], order[_DRAWN:], plan.scratch / "drawn.npz"
    np.savez(samples, allow_pickle=False, **{name: each[drawn] for name, each in arrays.items()})
    labels = np.load(folder / "labels.npy") if has_labels else order
    np.save(labels_file := plan.scratch / "labels.npy", labels[drawn])
    fresh, found = {name: each[rest] for name, each in arrays.items()}, []
    expected = _outputs(folder / "model.onnx", fresh)
    for flag, figure in _OF_SCORES if has_labels else _OF_VECTORS:
        flags = [
            "--objective",
            "size",
            f"--{flag}",
            figure,
            *["--labels", labels_file] * has_labels,
        ]
        actual = _outputs(
            quantize(plan, folder, *flags, home="drawn", samples=samples).model, fresh
        )
        found.append((f"{flag} {figure}", *_losses(flag, figure, expected, actual, labels[rest])))
    return found


def _outputs(model: Path, samples: Mapping[str, Array]) -> Array:
    session, count = Session(model, threads=2), len(next(iter(samples.values())))
    starts = range(0, count, _BATCH)
    feeds = ({name: each[at : at + _BATCH] for name, each in samples.items()} for at in starts)
    outputs = np.concatenate([session.run(feed)[0] for feed in feeds]).astype(np.float64)
    return np.asarray(outputs[samples["attention_mask"] == 1]) if outputs.ndim == 3 else outputs


def _losses(flag: str, figure: float, y: Array, guess: Array, labels: Array) -> tuple[float, Array]:
    match flag:
        case "min-agreement":
            return 1 - figure, y.argmax(1) != guess.argmax(1)
        case "max-accuracy-drop":
            return figure, 1.0 * (y.argmax(1) == labels) - (guess.argmax(1) == labels)
        case "max-kl":
            ours, theirs = log_softmax(y, 1), log_softmax(guess, 1)
            return figure, (np.exp(ours) * (ours - theirs)).sum(1)
        case "min-cosine":
            lengths = np.linalg.norm(y, axis=1) * np.linalg.norm(guess, axis=1)
            return 1 - figure, 1 - (y * guess).sum(1) / lengths
    return 10 ** (-figure / 10), np.square(guess - y).sum(1) / y.var(0).sum()
