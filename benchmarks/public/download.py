"""Fetches the samples, as {calibration,evaluation}/{NNN.jpg,sentences.tsv}, NNN being the class.

The photographs are ImageNet's, one of each class, labelled by its contributors. The sentences and
their labels are SST-2 (Socher and others, 2013).
"""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import httpx
import numpy as np
from PIL import Image, ImageOps

from benchmarks.public.catalog import SPLITS

GITHUB = "https://github.com"
_PHOTOGRAPHS = "EliSchwartz/imagenet-sample-images/archive/refs/heads/master.zip"
_SENTENCES = "clairett/pytorch-sentiment-classification/raw/master/data/SST2"
_TABLES = {"calibration": "train.tsv", "evaluation": "dev.tsv"}
_CLASSES, _RESIZED, _CROPPED = 1000, 256, 224


def download(folder: Path, site: str = GITHUB) -> None:
    """The folder appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(dir=folder.parent) as scratch,
        httpx.Client(base_url=site, follow_redirects=True, timeout=60) as client,
    ):
        made = Path(scratch, folder.name)
        for split, count in SPLITS.items():
            table = client.get(f"{_SENTENCES}/{_TABLES[split]}").raise_for_status().content
            (made / split).mkdir(parents=True)
            (made / split / "sentences.tsv").write_bytes(b"".join(table.splitlines(True)[:count]))
        with ZipFile(BytesIO(client.get(_PHOTOGRAPHS).raise_for_status().content)) as archive:
            _write_photographs(archive, made)
        made.rename(folder)


def _write_photographs(archive: ZipFile, folder: Path) -> None:
    # A name starts with its WordNet id, and the classes are numbered in that order.
    names = sorted(name for name in archive.namelist() if name.endswith(".JPEG"))
    if len(names) != _CLASSES:
        raise ValueError(f"the archive has {len(names)} photographs, not one of each class")
    # Drawn, as neighbouring classes are alike. RandomState's stream is the same in every NumPy.
    classes = np.random.RandomState(0).permutation(_CLASSES).tolist()
    for split, count in SPLITS.items():
        for label in (classes.pop() for _ in range(count)):
            with Image.open(BytesIO(archive.read(names[label]))) as image:
                square = ImageOps.fit(image.convert("RGB"), (_RESIZED, _RESIZED))
            crop = ImageOps.crop(square, (_RESIZED - _CROPPED) // 2)
            crop.save(folder / split / f"{label:03}.jpg", quality=95)
