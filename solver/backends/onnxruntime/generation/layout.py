"""Which graph of a folder does what, and what its settings say of generating."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from quantsat.ir.errors import InputError
from quantsat.ir.formats import onnx
from quantsat.ir.formats.text import decode, in_file
from quantsat.solver.samples.processor import read_settings

PAST, PRESENT, LOGITS, BRANCH = "past", "present", "logits", "use_cache_branch"

_CONTEXTS = ("context_length", "max_target_positions", "max_position_embeddings", "n_positions")
_USUAL_CONTEXT = 512


@dataclass(frozen=True)
class Layout:
    """By file name. One decoder may have both roles."""

    encoder: str | None
    opening: str
    """The decoder for the first tokens, before there is a cache."""
    stepping: str

    @classmethod
    def of(cls, graphs: Sequence[Path]) -> Self:
        encoders, plain, cached, merged = (list[str]() for _ in range(4))
        for path in graphs:
            graph = onnx.read_interface(path).graph
            inputs = [each.name for each in graph.input]
            if LOGITS not in (each.name for each in graph.output):
                encoders.append(path.name)
            elif any(name.startswith(PAST) for name in inputs):
                (merged if BRANCH in inputs else cached).append(path.name)
            else:
                plain.append(path.name)
        openings = merged or plain or (cached if not encoders else [])
        if (
            not (openings and merged + cached)
            or max(map(len, (encoders, plain, cached, merged))) > 1
        ):
            raise InputError(
                f"expected one decoder with inputs named '{PAST}…' and the output '{LOGITS}', in "
                "any of its forms, and at most one encoder; found "
                f"{', '.join(path.name for path in graphs)}. Quantize other graphs by their files",
                graphs[0].parent.name,
            )
        return cls(next(iter(encoders), None), openings[0], (merged + cached)[0])

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.encoder, self.opening, self.stepping])))


@dataclass(frozen=True)
class Settings:
    values: Mapping[str, Any]

    @classmethod
    def of(cls, folder: Path) -> Self:
        def read(name: str) -> dict[str, Any]:
            if not (folder / name).is_file():
                return {}
            with in_file(name):
                return read_settings(decode((folder / name).read_bytes()), name)

        model = _part(read("genai_config.json"), "model")
        parts = read("config.json"), model, _part(model, "decoder"), read("generation_config.json")
        return cls({key: each for part in parts for key, each in part.items() if each is not None})

    def number(self, *keys: str) -> int | None:
        return next((each for key in keys if isinstance(each := self.values.get(key), int)), None)

    @property
    def context(self) -> int:
        return max(self.number(*_CONTEXTS) or _USUAL_CONTEXT, 2)

    @property
    def head_size(self) -> int | None:
        width, heads = (
            self.number("hidden_size", "n_embd"),
            self.number("num_attention_heads", "n_head"),
        )
        return self.number("head_size", "head_dim", "d_kv") or (width and heads and width // heads)

    @property
    def opening_tokens(self) -> list[int | None]:
        """What an answer to an encoder starts with. None is left to the model, as a language is."""
        if (start := self.number("decoder_start_token_id", "bos_token_id")) is None:
            raise InputError("it is missing, or has no decoder_start_token_id", "config.json")
        task = _part(self.values, "task_to_id").get("transcribe")
        spoken = (
            [None, task] if self.values.get("is_multilingual") and isinstance(task, int) else []
        )
        last = self.number("no_timestamps_token_id", "forced_bos_token_id")
        return [start, *spoken, *([] if last is None else [last])]

    @property
    def ends(self) -> list[object]:
        end = self.values.get("eos_token_id")
        return end if isinstance(end, list) else [end]


def _part(settings: Mapping[str, Any], key: str) -> dict[str, Any]:
    return part if isinstance(part := settings.get(key), dict) else {}
