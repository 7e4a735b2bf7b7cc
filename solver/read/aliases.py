"""The names that an op had, or took over, in the user's own model. Pins and ties match them."""

from quantsat.ir.attributes import as_list, as_string, list_attribute, string_attribute
from quantsat.ir.core import Operation

_ATTRIBUTE = "quantsat.aliases"  # A name with a dot is not written to ONNX.


def aliases(op: Operation) -> list[str]:
    text = op.attributes.get(_ATTRIBUTE)
    return [as_string(item) for item in as_list(text)] if text else []


def add_aliases(op: Operation, *names: str | None) -> None:
    merged = dict.fromkeys([*aliases(op), *filter(None, names)])
    op.attributes[_ATTRIBUTE] = list_attribute(map(string_attribute, merged))


def drop_aliases(op: Operation) -> None:
    op.attributes.pop(_ATTRIBUTE, None)


def layer_name(op: Operation) -> str:
    """What a report calls an op, and a pin takes: its node's name, or else its first result's."""
    return op.location or next((result.id for result in op.results), op.name)
