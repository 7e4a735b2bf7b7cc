"""A model's own tokenizer or preprocessor, from Hugging Face's files.

Those files may name code to run and other files to read. So the library gets no folder of the
user's, but a copy with only the settings, and only classes of its own are ever looked up.
"""

import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np

from quantsat.ir.errors import InputError, QuantsatError
from quantsat.ir.formats.text import decode, in_file
from quantsat.ir.tensors import Array
from quantsat.solver.samples.extra import library
from quantsat.solver.samples.files import is_hidden
from quantsat.solver.samples.unpacking import Allowance, as_archive, reading
from quantsat.solver.samples.voices import Voice

if TYPE_CHECKING:
    from PIL.Image import Image

_TOKENIZER, _VOCABULARY, _PREPROCESSOR = "tokenizer.json", "vocab.txt", "preprocessor_config.json"
_VOICE = "onnx.json"
_FILES = (
    _VOICE,
    *(_TOKENIZER, _VOCABULARY, _PREPROCESSOR),
    *("tokenizer_config.json", "processor_config.json", "config.json"),
)
_NAMES_CODE_OR_FILES = re.compile(r"auto_map|.*(file|files|path|dir)")
_LONGEST_TEXT = 512
_RESAMPLING = {"nearest": 0, "lanczos": 1, "bilinear": 2, "bicubic": 3}


def processor_files(path: Path) -> dict[str, Path]:
    """Of a folder, or for a Piper voice's settings, just those."""
    if path.is_file():
        return {_VOICE: path}
    voices = list(path.glob(f"*{_VOICE}"))
    files = {name: path / name for name in _FILES if (path / name).is_file()}
    return files | ({_VOICE: voices[0]} if len(voices) == 1 else {})


def is_processor(path: Path) -> bool:
    """Else it is a zip of one."""
    return path.is_dir() or path.name.endswith(_VOICE)


def own_processor(model: Path) -> Path:
    """Where a model's processor is by default. A hub keeps ONNX files one folder further down."""
    if model.suffix == ".onnx" and (voice := model.with_name(f"{model.name}.json")).is_file():
        return voice
    folder = model if model.is_dir() else model.parent
    is_below = folder.resolve().name == "onnx" and not processor_files(folder)
    return folder / ".." if is_below else folder


class Processor:
    def __init__(self, path: Path) -> None:
        """`path` is a folder, or a zip of one. Nothing is read until it is needed."""
        self._path = path
        self._parsed: dict[str, dict[str, Any]] = {}

    def tokens(self, text: str, pair: str | None, most: int | None) -> dict[str, Array]:
        """With the tokens that the model expects around them, cut to the `most` that it takes."""
        longest = most or self.longest_text
        with self._blamed():
            encoded = self._tokenizer(
                text, pair, truncation=True, max_length=longest, return_token_type_ids=True
            )
        return {name: np.array([row], np.int64) for name, row in encoded.items()}

    def running_tokens(self, text: str) -> tuple[list[int], list[int]]:
        """The tokens that the model expects a text to open with, and those of this text."""
        with self._blamed():
            marked = self._tokenizer("a", return_special_tokens_mask=True)
            opening = marked["input_ids"][: [*marked["special_tokens_mask"], 0].index(0)]
            return opening, self._tokenizer(text, add_special_tokens=False)["input_ids"]

    @property
    def longest_text(self) -> int:
        stated = self._settings("tokenizer_config.json").get("model_max_length")
        return min(stated, _LONGEST_TEXT) if isinstance(stated, int) else _LONGEST_TEXT

    @property
    def padding_token(self) -> int:
        token = self._settings("tokenizer_config.json").get("pad_token")
        token = token.get("content") if isinstance(token, dict) else token
        return int(isinstance(token, str) and (self._tokenizer.convert_tokens_to_ids(token) or 0))

    @cached_property
    def voice(self) -> Voice | None:
        with self._blamed():
            return Voice(self._settings(_VOICE)) if _VOICE in self._files else None

    def pixels(self, image: "Image") -> dict[str, Array]:
        with self._blamed():
            return dict(self._image_processor(image, return_tensors="np"))

    @property
    def sampling_rate(self) -> int:
        with self._blamed():
            return int(self._feature_extractor.sampling_rate)

    def features(self, sound: Array) -> dict[str, Array]:
        settings = {"sampling_rate": self.sampling_rate, "return_attention_mask": True}
        with self._blamed():
            return dict(self._feature_extractor(sound, return_tensors="np", **settings))

    @cached_property
    def _tokenizer(self) -> Any:
        transformers = library("transformers")
        name = _TOKENIZER if _TOKENIZER in self._files else _VOCABULARY
        if name not in self._files:
            raise self._missing("text", _TOKENIZER)
        with self._blamed(), _folder_with({name: self._text(name)}) as folder:
            if name == _TOKENIZER:
                return transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / name))
            is_lowered = self._settings("tokenizer_config.json").get("do_lower_case", True)
            return transformers.BertTokenizer(str(folder / name), do_lower_case=is_lowered)

    @cached_property
    def _image_processor(self) -> Any:
        timm = self._settings("config.json").get("pretrained_cfg")
        with self._blamed():
            settings = self._preprocessing("image_processor") or (timm and _as_timm_does(timm))
        if not settings:
            raise self._missing("images", _PREPROCESSOR)
        # Where nothing names the class, this one does just what the settings say.
        return self._loaded("AutoImageProcessor", settings, "vit", backend="pil")

    @cached_property
    def _feature_extractor(self) -> Any:
        if not (settings := self._preprocessing("feature_extractor")):
            raise self._missing("audio", _PREPROCESSOR)
        return self._loaded("AutoFeatureExtractor", settings, "wav2vec2")

    def _preprocessing(self, part: str) -> Any:
        return self._settings(_PREPROCESSOR) or self._settings("processor_config.json").get(part)

    def _loaded(self, kind: str, settings: Any, usual_model: str, **options: str) -> Any:
        auto = getattr(library("transformers"), kind)
        model = {"model_type": self._settings("config.json").get("model_type", usual_model)}
        with self._blamed():
            kept = {k: v for k, v in settings.items() if not _NAMES_CODE_OR_FILES.fullmatch(k)}
            files = {_PREPROCESSOR: json.dumps(kept), "config.json": json.dumps(model)}
            with _folder_with(files) as folder:
                return auto.from_pretrained(
                    folder, trust_remote_code=False, local_files_only=True, **options
                )

    def _settings(self, name: str) -> dict[str, Any]:
        if name not in self._parsed:
            self._parsed[name] = (
                read_settings(self._text(name), name) if name in self._files else {}
            )
        return self._parsed[name]

    def _text(self, name: str) -> str:
        with in_file(name):
            return decode(self._files[name]).replace("\r\n", "\n")

    @cached_property
    def _files(self) -> Mapping[str, bytes]:
        path = self._path
        with reading(str(path)):
            if is_processor(path):
                return {name: file.read_bytes() for name, file in processor_files(path).items()}
            with path.open("rb") as stream:
                if not (archive := as_archive(path.name, stream, Allowance(path.stat().st_size))):
                    raise InputError("expected a folder, or a zip of one", "processor")
                members = [name for name in archive.namelist() if not is_hidden(name)]
                found = {PurePosixPath(m).name: m for m in sorted(members, key=len, reverse=True)}
                found.update((_VOICE, member) for member in members if member.endswith(_VOICE))
                return {name: archive.read(found[name]) for name in _FILES if name in found}

    def _missing(self, medium: str, name: str) -> InputError:
        return InputError(
            f"samples of {medium} need the model's {name}, which was not found; name its folder "
            "with the option processor"
        )

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except (QuantsatError, MemoryError):
            raise
        except Exception as error:  # The libraries' errors share no narrower base.
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"its files cannot be used: {cause}", "processor") from None


def read_settings(text: str, place: str) -> dict[str, Any]:
    try:
        settings = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not JSON: {error}", place) from None
    if not isinstance(settings, dict):
        raise InputError("expected a JSON object", place)
    return settings


def _as_timm_does(settings: Mapping[str, Any]) -> dict[str, Any]:
    """timm's own class would need PyTorch."""
    _, height, width = settings["input_size"]
    return {
        "image_processor_type": "BitImageProcessor",
        "size": {"shortest_edge": int(min(height, width) / settings.get("crop_pct", 1))},
        "crop_size": {"height": height, "width": width},
        "resample": _RESAMPLING[settings.get("interpolation", "bilinear")],
        "image_mean": settings["mean"],
        "image_std": settings["std"],
    }


@contextmanager
def _folder_with(files: Mapping[str, str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, "utf-8", newline="")
        yield Path(folder)
