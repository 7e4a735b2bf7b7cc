"""A short spelling for function bodies: `%r = name operands {attributes} : types`.

A number as an operand is an index constant. A line that ends in ` (` opens a region, `) (` starts
the next and `)` closes the op. The function has all of `ARGUMENTS` and returns nothing.
"""

import re

from quantsat.ir.core import Operation
from quantsat.ir.formats import mlir
from quantsat.ir.syntax import split
from quantsat.ir.verify import verify

ARGUMENTS = {
    "%device": "!hal.device",
    "%allocator": "!hal.allocator",
    "%commands": "!hal.command_buffer",
    "%kernel": "!hal.executable",
    "%a": "!hal.buffer",
    "%b": "!hal.buffer",
    "%view": "!hal.buffer_view",
    "%fence": "!hal.fence",
    "%tensor": "tensor<?xi8>",
    "%i": "index",
    "%j": "index",
    "%word": "i32",
    "%flag": "i1",
}
_LINE = re.compile(
    r"(?:(?P<results>%[^=]*) = )?(?P<name>[\w.]+) ?(?P<operands>[^{:\[]*?)"
    r"(?P<successors> ?\[.*?\])?"
    r"(?P<attributes> ?\{.*\})?(?: ?: (?P<types>.*?))?(?P<opens> \()?"
)


def build(body):
    types, lines, open_ops = dict(ARGUMENTS), [], []
    numbers = {}
    for line in filter(None, map(str.strip, body.splitlines())):
        if line.startswith("^"):
            types |= dict(re.findall(r"(%\w+): ([^,)]+)", line))
            lines.append(line)
        elif line == ") (":
            lines.append("}, {")
        elif line == ")":
            lines.append("})" + open_ops.pop())
        else:
            op = _LINE.fullmatch(line)
            operands = [
                name if name.startswith("%") else numbers.setdefault(int(name), f"%n{name}")
                for name in split(op["operands"])
            ]
            types |= zip(split(op["results"] or ""), split(op["types"] or ""), strict=True)
            inputs = ", ".join(types.get(name, "index") for name in operands)
            head = f"{op['results']} = " if op["results"] else ""
            head += f'"{op["name"]}"({", ".join(operands)}){op["successors"] or ""}'
            tail = f"{op['attributes'] or ''} : ({inputs}) -> ({op['types'] or ''})"
            lines.append(head + (" ({" if op["opens"] else tail))
            open_ops += [tail] if op["opens"] else []
    constants = [
        f'{name} = "arith.constant"() {{value = {number} : index}} : () -> index'
        for number, name in numbers.items()
    ]
    signature = f"({', '.join(ARGUMENTS.values())}) -> ()"
    header = f"^entry({', '.join(f'{name}: {type}' for name, type in ARGUMENTS.items())}):"
    start = f'"func.func"() <{{sym_name = "f", function_type = {signature}}}> ({{'
    end = '"func.return"() : () -> ()\n}) : () -> ()'
    module = mlir.read("\n".join([start, header, *constants, *lines, end]))
    verify(module)
    return module


def outline(module):
    """The module without its names, and with each index constant written where it is used."""
    names = {}

    def is_number(op):
        return isinstance(op, Operation) and op.name == "arith.constant" and _is_index(op)

    def name(value):
        if is_number(getattr(value, "owner", None)):
            return value.owner.attribute("value")
        return names.setdefault(value, f"v{len(names)}")

    def lines(block, indent):
        yield f"{indent}{name(block)}({[name(argument) for argument in block.arguments]})"
        for op in block:
            if not is_number(op):
                results = [(name(result), result.type) for result in op.results]
                used = [name(each) for each in (*op.operands, *op.successors)]
                yield f"{indent}{results} {op.name} {used} {op.attributes | op.properties}"
            for region in op.regions:
                for nested in region.blocks:
                    yield from lines(nested, indent + "  ")

    return list(lines(module.body, ""))


def _is_index(op):
    return str(op.result.type) == "index"
