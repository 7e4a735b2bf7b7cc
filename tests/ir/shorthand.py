"""A terse spelling of IR for tests. Operand types are left out, and indentation makes regions.

    func @f(%x: f32) -> (f32)
      %y = arith.addf %x %x {fastmath = "none"} : f32
      cf.br %y ^exit
      ^exit(%z: f32)
      func.return %z

A line of `---` starts an op's next region. Commas between values are optional.
"""

import re
from textwrap import dedent

import msgspec

from quantsat.ir.attributes import as_dict
from quantsat.ir.formats import json, mlir
from quantsat.ir.syntax import group_end, split
from quantsat.ir.types import parse_type
from quantsat.ir.verify import verify


def build(text):
    """The verified module."""
    module = json.read(msgspec.json.encode(wire(text)))
    verify(module)
    return module


def wire(text):
    lines = [line for line in dedent(text).splitlines() if line.strip()]
    return {"version": 1, "ops": _regions(lines)[0]["blocks"][0]["ops"]}


def canonical(module):
    """Text that is the same for modules that differ only in names, and in where attributes are."""
    module = json.read(json.write(module))
    for op in module.walk():
        op.attributes, op.properties = dict(sorted((op.attributes | op.properties).items())), {}
        for value in op.results:
            value.id = ""
        for block in (block for region in op.regions for block in region.blocks):
            block.label = ""
            for value in block.arguments:
                value.id = ""
    return mlir.write(module)


def apply(pass_, module, **options):
    """Run a pass and check what every pass promises. Gives the report."""
    before = json.write(module)
    report = pass_.run(module, pass_.options(**options))
    verify(module)
    after = json.write(module)
    assert report.changed == (after != before)
    again = json.read(after)
    assert not pass_.run(again, pass_.options(**options)).changed
    assert json.write(again) == after
    return report


def check(pass_, before, after=None, **options):
    """Check that a pass turns `before` into `after`, or else leaves it alone. Gives the report."""
    module = build(before)
    report = apply(pass_, module, **options)
    assert canonical(module) == canonical(build(after or before))
    return report


def _regions(lines, arguments=()):
    regions = [{"blocks": [{"arguments": list(arguments), "ops": []}]}]
    groups = []
    for line in dedent("\n".join(lines)).splitlines():
        if line.startswith(" "):
            groups[-1][1].append(line)
        else:
            groups.append((line, []))
    for line, nested in groups:
        blocks = regions[-1]["blocks"]
        if line == "---":
            regions.append({"blocks": [{"ops": []}]})
        elif label := re.fullmatch(r"\^(\w+)(?:\((.*)\))?", line):
            if not blocks[-1]["ops"]:
                blocks.pop()
            blocks.append({"label": label[1], "arguments": _arguments(label[2] or ""), "ops": []})
        else:
            blocks[-1]["ops"].append(_op(line, nested))
    return regions


def _arguments(text):
    pairs = [part.split(": ", 1) for part in split(text)]
    return [{"id": id[1:], "type": type} for id, type in pairs]


def _op(line, nested):
    if function := re.match(r"(func|util) @(\w+)", line):
        end = group_end(line, function.end())
        arguments = _arguments(line[function.end() + 1 : end - 1])
        results, listed = re.fullmatch(r"(.*?)( \{[a-z].*)?", line[end:]).groups("{}")
        inputs = ", ".join(each["type"] for each in arguments)
        attributes = {"sym_name": f'"{function[2]}"', "function_type": _type(inputs, results)}
        return {
            "name": f"{function[1]}.func",
            "attributes": attributes | as_dict(listed),
            "regions": _regions(nested, arguments) if nested else [{}],
        }
    head, *types = split(line, ":")
    head, brace, rest = head.partition("{")
    ids, _, head = head.replace(",", " ").rpartition("=")
    name, *words = head.split()
    results = zip(ids.split(), split(types[0]) if types else [], strict=True)
    return {
        "name": name,
        "operands": [word[1:] for word in words if word[0] == "%"],
        "successors": [word[1:] for word in words if word[0] == "^"],
        "results": [{"id": id[1:], "type": type} for id, type in results],
        "attributes": as_dict(brace + rest or "{}"),
        "regions": _regions(nested) if nested else [],
    }


def _type(inputs, results):
    return parse_type(f"({inputs}){results or ' -> ()'}").text
