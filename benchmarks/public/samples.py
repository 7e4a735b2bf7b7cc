"""Turns a split of the data into a model's inputs and their labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.public.running import Array, Feed

_TOKENS = 64
# ImageNet's, which all the image models were trained with.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def photographs(split: Path) -> tuple[Feed, Array]:
    files = sorted(split.glob("*.jpg"))
    pixels = np.stack([np.asarray(Image.open(file).convert("RGB"), np.float32) for file in files])
    planes = ((pixels / 255 - _MEAN) / _DEVIATION).transpose(0, 3, 1, 2)
    return {"input": np.ascontiguousarray(planes)}, np.array([int(file.stem) for file in files])


def sentences(split: Path, tokenizer: Any, inputs: Sequence[str]) -> tuple[Feed, Array]:
    rows = (split / "sentences.tsv").read_text("utf-8").splitlines()
    texts, labels = zip(*(row.rsplit("\t", 1) for row in rows), strict=True)
    tokens = tokenizer(
        list(texts),
        padding="max_length",
        max_length=_TOKENS,
        truncation=True,
        return_token_type_ids=True,
    )
    feed = {name: np.array(tokens[name], np.int64) for name in inputs}
    return feed, np.array([int(label) for label in labels])
