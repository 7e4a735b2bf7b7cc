"""What each `%name` means at the point that the reader has reached."""

from quantsat.ir.core import Block, Value
from quantsat.ir.syntax import ParseError
from quantsat.ir.types import Type


class Scope:
    """The values of one function, or of all that lies outside functions."""

    def __init__(self) -> None:
        self.visible: dict[str, Value] = {}
        self._awaited: dict[str, tuple[Value, int]] = {}  # used ahead of their definition

    def use(self, name: str, type: Type, offset: int) -> Value:
        """The value that an operand names. `%x` and `%x#0` are the same."""
        if (value := self.visible.get(name)) is None:
            stem = name.removesuffix("#0")
            value = self.visible.get(stem) or self.visible.get(f"{stem}#0")
            value = value or self._awaited.setdefault(stem, (Value(type), offset))[0]
        if value.type is not type:
            _check_type(name, value.type, type, offset)
        return value

    def define(self, name: str, type: Type, offset: int) -> Value:
        if name in self.visible:
            raise ParseError(f"'%{name}' is defined twice", offset)
        if self._awaited and (awaited := self._awaited.pop(name.removesuffix("#0"), None)):
            value, used_at = awaited
            _check_type(name, type, value.type, used_at)
            value.id = name
        else:
            value = Value(type, name)
        self.visible[name] = value
        return value

    def forget_after(self, count: int) -> None:
        """Leave a region, before which `count` values were visible."""
        while len(self.visible) > count:
            self.visible.popitem()

    def close(self) -> None:
        for name, (_, offset) in self._awaited.items():
            raise ParseError(f"'%{name}' is not defined", offset)


def _check_type(name: str, defined: Type, used: Type, offset: int) -> None:
    if defined != used and _squeezed(defined) != _squeezed(used):
        raise ParseError(f"'%{name}' has type {defined}, but is used as {used}", offset)


def _squeezed(type: Type) -> str:
    """Dialects' types are kept as text, in which spacing means nothing."""
    return "".join(type.text.split())


class Labels:
    """The blocks of one region."""

    def __init__(self) -> None:
        self._blocks: dict[str, Block] = {}
        self._awaited: dict[str, int] = {}

    def use(self, label: str, offset: int) -> Block:
        if label not in self._blocks:
            self._blocks[label] = Block(label=label)
            self._awaited[label] = offset
        return self._blocks[label]

    def define(self, label: str, offset: int) -> Block:
        block = self.use(label, offset)
        if self._awaited.pop(label, None) is None:
            raise ParseError(f"the block '^{label}' is defined twice", offset)
        return block

    def close(self) -> None:
        for label, offset in self._awaited.items():
            raise ParseError(f"there is no block '^{label}' in this region", offset)
