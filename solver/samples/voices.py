"""Text as a Piper voice takes it: phonemes, by Piper's own phonemizer."""

import unicodedata
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from quantsat.ir.errors import InputError
from quantsat.ir.tensors import Array
from quantsat.solver.samples.extra import library

_MOST_CHARACTERS = 400  # A voice speaks a sentence at a time.


class Voice:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._config = library("piper", "piper").PiperConfig.from_dict(settings)
        if self._config.phoneme_type not in ("espeak", "text"):  # Others would download models.
            raise InputError(
                "its phonemes are not eSpeak's, so give arrays as samples", "processor"
            )
        self._phonemizer = library("piper.phonemize_espeak", "piper").EspeakPhonemizer()

    def inputs(self, text: str) -> dict[str, Array]:
        config, text = self._config, text[:_MOST_CHARACTERS]
        phonemes = list(unicodedata.normalize("NFD", text))
        if config.phoneme_type == "espeak":
            sentences = self._phonemizer.phonemize(config.espeak_voice, text)
            phonemes = [phoneme for sentence in sentences for phoneme in sentence]
        ids = library("piper.phoneme_ids", "piper").phonemes_to_ids(phonemes, config.phoneme_id_map)
        return {
            "input": np.array([ids]),
            "input_lengths": np.array([len(ids)]),
            "scales": np.array(
                [config.noise_scale, config.length_scale, config.noise_w_scale], float
            ),
            "sid": np.array([zlib.crc32(text.encode()) % max(config.num_speakers, 1)]),
        }
