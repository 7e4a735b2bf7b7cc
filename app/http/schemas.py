"""The bodies of the calls on modules. Pydantic leaves the module itself to the JSON format."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, TypeVar

import msgspec
from pydantic import BeforeValidator, Field, InstanceOf, WithJsonSchema, create_model
from pydantic.alias_generators import to_pascal

from quantsat.app.inputs import descriptions, validate
from quantsat.app.passes import PASSES, find_pass
from quantsat.ir.formats.json import ModuleJson, decode
from quantsat.ir.passes.contract import PassReport
from quantsat.solver.assignment import Problem
from quantsat.solver.options import QuantizeOptions, TradeoffOptions
from quantsat.solver.records import Record, StrictRecord

MAX_STEPS = 100

# `describe_structs` fills these schemas in.
ProblemBody = create_model("Problem")
_Module = Annotated[InstanceOf[ModuleJson], WithJsonSchema({})]


class MlirText(StrictRecord):
    text: str


class ModuleBody(StrictRecord):
    module: _Module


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


def pass_bodies(name: str) -> tuple[type[ModuleBody], type[Record]]:
    """The request and the response of a pass's own route."""
    found, title = find_pass(name), to_pascal(name.replace("-", "_"))
    options = (found.options, Field(default_factory=found.options))
    return (
        create_model(f"{title}Request", __base__=ModuleBody, options=options),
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


def describe_structs(schemas: dict[str, Any]) -> None:
    """Add the schemas of what msgspec reads to an OpenAPI document's, and point bodies to them."""
    (reference, _), parts = msgspec.json.schema_components(
        [ModuleJson, Problem], ref_template="#/components/schemas/{name}"
    )
    for schema in schemas.values():
        if "module" in schema.get("properties", ()):
            schema["properties"]["module"] = dict(reference)
    schemas.update(parts)


def describe_inherited_fields(schemas: dict[str, Any]) -> None:
    passes = [find_pass(name) for name in PASSES]
    kinds: list[type] = [kind for each in passes for kind in (each.options, each.report)]
    for kind in [QuantizeOptions, TradeoffOptions, *kinds]:
        for name, description in descriptions(kind).items():
            schemas[kind.__name__]["properties"][name]["description"] = description
