"""The optional libraries that prepare images, audio and text."""

import os
from importlib import import_module
from typing import Any

from quantsat.ir.errors import InputError


def library(name: str) -> Any:
    # As it loads, transformers would say that PyTorch is missing, which nothing here needs.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        return import_module(name)
    except ImportError:
        raise InputError(
            "samples of images, audio and text need the extra: pip install 'quantsat[media]'"
        ) from None
