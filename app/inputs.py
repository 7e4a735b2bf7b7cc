"""Users' data into pydantic models, with errors that name the field."""

import codecs
import os
from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from quantsat.ir.collector import collector_paused
from quantsat.ir.validation import explain

ModelT = TypeVar("ModelT", bound=BaseModel)


@collector_paused()
def validate(model: type[ModelT], data: Mapping[str, object]) -> ModelT:
    # Options name files by text, and Python's callers hold them as paths.
    plain = {key: os.fspath(v) if isinstance(v, os.PathLike) else v for key, v in data.items()}
    try:
        return model.model_validate(plain)
    except ValidationError as error:
        raise explain(error) from None


@collector_paused()
def parse_json(model: type[ModelT], data: bytes) -> ModelT:
    try:
        return model.model_validate_json(data.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        raise explain(error) from None
