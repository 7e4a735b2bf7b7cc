"""The optional libraries that prepare images, audio and text."""

import os
from importlib import import_module
from typing import Any

from quantsat.ir.errors import InputError


def library(name: str, extra: str = "media") -> Any:
    # As it loads, transformers would say that PyTorch is missing, which nothing here needs.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        return import_module(name)
    except ImportError:
        raise InputError(f"these samples need an extra: pip install 'quantsat[{extra}]'") from None
