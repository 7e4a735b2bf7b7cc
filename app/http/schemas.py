"""The bodies of the calls. Pydantic leaves their large parts, modules and tables, to msgspec."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, TypeVar

import msgspec
from pydantic import BeforeValidator, Field, InstanceOf, WithJsonSchema, create_model
from pydantic.alias_generators import to_pascal

from quantsat.app.inputs import validate
from quantsat.app.passes import PASSES, find_pass
from quantsat.ir.formats.json import ModuleJson, decode
from quantsat.ir.passes.contract import Options, PassReport
from quantsat.solver.records import Record, StrictRecord

MAX_STEPS = 100

# Placeholders for what msgspec reads. `openapi.py` fills their schemas in.
ProblemBody = create_model("Problem")
_Module = Annotated[InstanceOf[ModuleJson], WithJsonSchema({})]


class MlirText(StrictRecord):
    text: str


class ModuleBody(StrictRecord):
    module: _Module


class PassRequest(ModuleBody):
    options: Options


class PipelineStep(StrictRecord):
    name: str = Field(json_schema_extra={"examples": list(PASSES)})
    options: dict[str, Any] = Field(default_factory=dict)
    """The options that the pass's own route takes."""


def _as_step(step: object) -> object:
    return {"name": step} if isinstance(step, str) else step


class PipelineRequest(ModuleBody):
    passes: list[Annotated[PipelineStep, BeforeValidator(_as_step)]] = Field(max_length=MAX_STEPS)


@dataclass(kw_only=True)
class StepReport(PassReport):
    """The report that the pass's own route gives."""

    __pydantic_config__: ClassVar = PassReport.__pydantic_config__ | {"extra": "allow"}


class PipelineResponse(Record):
    module: _Module
    reports: list[StepReport]
    """One for each pass, in order."""


def pass_bodies(name: str) -> tuple[type[PassRequest], type[Record]]:
    """The request and the response of a pass's own route."""
    found, title = find_pass(name), to_pascal(name.replace("-", "_"))
    options = (found.options, Field(default_factory=found.options))
    return (
        create_model(f"{title}Request", __base__=PassRequest, options=options),
        create_model(f"{title}Response", __base__=Record, module=_Module, report=found.report),
    )


class _Envelope(msgspec.Struct, forbid_unknown_fields=True):
    """Any body with a module, with the rest of it still unchecked."""

    module: ModuleJson
    options: object = msgspec.UNSET
    passes: object = msgspec.UNSET


BodyT = TypeVar("BodyT", bound=ModuleBody)


def parse_module_body(kind: type[BodyT], text: str) -> BodyT:
    fields = msgspec.structs.asdict(decode(text, _Envelope))
    return validate(kind, {key: each for key, each in fields.items() if each is not msgspec.UNSET})
