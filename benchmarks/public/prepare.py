"""`python -m benchmarks.public.prepare NAME DATA FOLDER` makes a model's folder."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from benchmarks.public.catalog import MODELS, SPLITS, Source
from benchmarks.public.running import Array, Feed
from benchmarks.public.samples import photographs, sentences


def prepare(source: Source, data: Path, folder: Path) -> None:
    """The folder appears whole or not at all, so one that exists can be trusted."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        (made := Path(scratch, folder.name)).mkdir()
        _write_model(source, made / "model.onnx")
        read = _reader(source, made / "model.onnx")
        for split in SPLITS:
            feed, labels = read(data / split)
            np.savez(made / f"{split}.npz", allow_pickle=False, **feed)
            if split == "evaluation" and source.kind != "encoder":
                np.save(made / "labels.npy", labels)
        made.rename(folder)


def _write_model(source: Source, path: Path) -> None:
    if source.onnx:
        shutil.copyfile(hf_hub_download(source.repository, source.onnx), path)
    else:
        from benchmarks.public.export import export

        export(source, path)


def _reader(source: Source, model: Path) -> Callable[[Path], tuple[Feed, Array]]:
    if source.kind == "image":
        return photographs
    from transformers import AutoTokenizer

    inputs = [each.name for each in onnx.load(model).graph.input]
    tokenizer = AutoTokenizer.from_pretrained(source.repository)
    return partial(sentences, tokenizer=tokenizer, inputs=inputs)


if __name__ == "__main__":
    prepare(MODELS[sys.argv[1]], Path(sys.argv[2]), Path(sys.argv[3]))
