"""The real models' folders and their data, made on first use."""

import sys
from collections.abc import Iterable
from pathlib import Path
from zipfile import BadZipFile

import httpx

from benchmarks.measure import launch
from benchmarks.plan import KEPT, Plan, SkipError
from benchmarks.public.catalog import MODELS, SPLITS
from benchmarks.public.download import download

_HAS = "import importlib.util, sys; print(bool(importlib.util.find_spec(sys.argv[1])))"


def models_with(plan: Plan, names: Iterable[str]) -> Path:
    """The folder of models, once these are in it."""
    models = plan.models or KEPT / "models"
    for name in (name for name in names if not (models / name).exists()):
        require(plan, "transformers" if MODELS[name].onnx else "timm")
        data = data_folder(plan)
        print(f"Making {models / name}.", file=sys.stderr)
        launch(plan.peer_python, "-m", "benchmarks.public.prepare", name, data, models / name)
    return models


def data_folder(plan: Plan) -> Path:
    data = plan.data or KEPT / "data"
    if not plan.data and not data.exists():
        print(f"Downloading the samples to {data}.", file=sys.stderr)
        try:
            download(data)
        except (httpx.HTTPError, BadZipFile, ValueError) as error:
            raise SkipError(f"it needs --data, as the download failed ({error})") from None
    for split in (data / name for name in SPLITS):
        if not (split / "sentences.tsv").exists() or not any(split.glob("*.jpg")):
            sys.exit(f"{split} must hold sentences.tsv, and photographs named NNN.jpg")
    return data


def require(plan: Plan, module: str) -> None:
    if launch(plan.peer_python, "-c", _HAS, module)[1].strip() != "True":
        raise SkipError(f"it needs a --peer-python that has {module}, as `make headline` sets up")
