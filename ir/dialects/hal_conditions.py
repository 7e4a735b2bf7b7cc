"""The conditions of `hal.device.switch`. `str` writes one, and `parse_conditions` reads them."""

from dataclasses import dataclass

from quantsat.ir.attributes import as_list, as_string, list_attribute, string_attribute
from quantsat.ir.syntax import enclosed


@dataclass(frozen=True)
class AnyOf:
    members: tuple["Condition", ...]

    def __str__(self) -> str:
        return f"#hal.match.any<{list_attribute(map(str, self.members))}>"


@dataclass(frozen=True)
class AllOf:
    members: tuple["Condition", ...]

    def __str__(self) -> str:
        return f"#hal.match.all<{list_attribute(map(str, self.members))}>"


@dataclass(frozen=True)
class DeviceId:
    glob: str
    """`*` stands for any text and `?` for any one character."""

    def __str__(self) -> str:
        return f"#hal.device.match.id<{string_attribute(self.glob)}>"


@dataclass(frozen=True)
class Named:
    """`ALWAYS`, or a condition that only the device can answer."""

    text: str

    def __str__(self) -> str:
        return self.text


Condition = AnyOf | AllOf | DeviceId | Named

ALWAYS = Named("#hal.match.always")
NEVER = AnyOf(())


def parse_conditions(text: str) -> tuple[Condition, ...]:
    return tuple([_condition(item) for item in as_list(text)])


def _condition(text: str) -> Condition:
    if (members := enclosed(text, "#hal.match.any<")) is not None:
        return AnyOf(parse_conditions(members))
    if (members := enclosed(text, "#hal.match.all<")) is not None:
        return AllOf(parse_conditions(members))
    if (glob := enclosed(text, "#hal.device.match.id<")) is not None:
        return DeviceId(as_string(glob))
    return Named(text)
