"""Reading target files, with errors that name the line."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path

import yaml
from pydantic import ValidationError

from quantsat.ir.errors import InputError, LimitError
from quantsat.solver.targets.schema import FLOAT, Kernel, LatencyTable, Rule, Target

MAX_FILE_BYTES = 1 << 20
MAX_NODES = 200_000
"""Counted with aliases expanded, which a short file can make endless."""

_SOLVER = Path(__file__).parent.parent
_FILES = {
    path.stem: path
    for pattern in ("targets/*.yaml", "backends/*/*.yaml")
    for path in _SOLVER.glob(pattern)
}
_MESSAGES = {"extra_forbidden": "there is no such key", "model_type": "expected keys and values"}
_Place = Sequence[str | int]


def builtin_targets() -> list[str]:
    return sorted(_FILES)


def load_target(name_or_path: str | Path) -> Target:
    """A built-in target by name, or a target file in YAML or JSON."""
    names = builtin_targets()
    if name_or_path in names:
        return _builtin(str(name_or_path))
    path = Path(name_or_path)
    if not path.is_file():
        raise InputError(
            f"the target '{name_or_path}' is neither a file nor one of {', '.join(names)}"
        )
    return _read(path)


@cache
def _builtin(name: str) -> Target:
    return _read(_FILES[name])


def _read(path: Path) -> Target:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise LimitError(f"a target file may have {MAX_FILE_BYTES:,} bytes at most", path.name)
    root, data = _parse(path)

    def error(place: _Place, message: str) -> InputError:
        field = ".".join(map(str, place))
        return InputError(
            f"{field}: {message}" if field else message, f"{path.name}:{_line_of(root, place)}"
        )

    try:
        own = Target.model_validate(data)
    except ValidationError as invalid:
        # A misspelt key also leaves one missing, but the line to show is its own.
        first = min(invalid.errors(), key=lambda each: each["type"] == "missing")
        message = _MESSAGES.get(first["type"], first["msg"].removeprefix("Value error, "))
        raise error(first["loc"], message) from None
    target = own
    if own.extends is not None:
        if own.extends not in builtin_targets():
            raise error(["extends"], f"expected one of {', '.join(builtin_targets())}")
        target = _extended(_builtin(own.extends), own)
    for place, message in _faults(own, target):
        raise error(place, message)
    return target


def _parse(path: Path) -> tuple[yaml.Node, object]:
    try:
        content = path.read_bytes()
        # YAML reads all JSON but for tabs, which JSON has only as white space.
        is_json = path.suffix.lower() == ".json"
        loader = yaml.SafeLoader(content.replace(b"\t", b" ") if is_json else content)
        root = loader.get_single_node()
        if root is None:
            raise InputError("the target file is empty", path.name)
        _check_nodes(root, path)
        return root, loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"invalid YAML: {error.problem}", f"{path.name}:{line}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"invalid YAML: {str(error).splitlines()[0]}", path.name) from None
    except RecursionError:
        raise LimitError("the target file is nested too deeply", path.name) from None


def _check_nodes(root: yaml.Node, path: Path) -> None:
    """Refuse repeated keys, of which YAML would silently keep the last, and endless aliases."""
    pending = [root]
    for _ in range(MAX_NODES):
        if not pending:
            return
        node = pending.pop()
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                place = f"{path.name}:{key.start_mark.line + 1}"
                if not isinstance(key, yaml.ScalarNode):
                    raise InputError("a key must be a plain name", place)
                if key.value in seen:
                    raise InputError(f"'{key.value}' is given twice", place)
                seen.add(key.value)
                pending.append(value)
        if len(pending) > MAX_NODES:
            break
    raise LimitError(f"a target file may have {MAX_NODES:,} entries at most", path.name)


def _line_of(node: yaml.Node, place: _Place) -> int:
    line = node.start_mark.line
    for step in place:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == step:
                    node, line = value, key.start_mark.line
    return int(line) + 1


def merged_latency(base: LatencyTable, own: LatencyTable) -> LatencyTable:
    return {op: base.get(op, {}) | own.get(op, {}) for op in base | own}


def _extended(base: Target, own: Target) -> Target:
    latency = merged_latency(base.latency, own.latency)
    fields = {name: getattr(base, name) for name in Target.model_fields}
    fields |= {name: getattr(own, name) for name in own.model_fields_set}
    merged = {"formats": base.formats | own.formats, "rules": base.rules + own.rules}
    return Target.model_validate(fields | merged | {"latency": latency})


def _faults(own: Target, target: Target) -> Iterator[tuple[_Place, str]]:
    """What is wrong between the parts of a file whose parts are each right."""
    if FLOAT in own.formats:
        yield ["formats", FLOAT], "this name is reserved"
    for position, rule in enumerate(own.rules):
        for index, op in enumerate(rule.ops):
            if "." not in op:
                yield ["rules", position, "ops", index], f"expected a full name, such as onnx.{op}"
        names = [FLOAT]
        for index, kernel in enumerate(rule.kernels):
            place: _Place = ["rules", position, "kernels", index]
            if kernel.name in names:
                yield [*place, "name"], f"the op already has a kernel named '{kernel.name}'"
            names.append(kernel.name)
            for field, message in _kernel_faults(kernel, rule, target):
                yield [*place, field], message
    kernels = {FLOAT, *(kernel.name for rule in target.rules for kernel in rule.kernels)}
    for op, row in own.latency.items():
        # Conversions are priced by format, and those may be formats of targets that extend this.
        for name in sorted(row.keys() - kernels) if op != "convert" else ():
            yield ["latency", op, name], "there is no kernel of this name"


def _kernel_faults(kernel: Kernel, rule: Rule, target: Target) -> Iterator[tuple[str, str]]:
    for field, names in ("operands", kernel.operands), ("results", kernel.results):
        for name in names:
            if name != FLOAT and name not in target.formats:
                near = get_close_matches(name, target.formats) or [FLOAT, *target.formats]
                yield field, f"there is no format '{name}'; try {', '.join(near)}"
    operands = [target.formats[name] for name in kernel.operands if name != FLOAT]
    results = [target.formats[name] for name in kernel.results if name != FLOAT]
    if any(format.weights or format.scale_from != "range" for format in results):
        yield "results", "a result needs a format whose scale comes from its range, not for weights"
    if rule.coupled and len({*kernel.operands, *kernel.results} - {FLOAT}) > 1:
        yield "operands", "a coupled op has one format throughout"
    sources = {format.scale_from for format in operands}
    if "result" in sources and kernel.result(0) == FLOAT:
        yield "operands", "a bias with the result's scale needs a quantized result"
    if "operands" in sources and any(
        name == FLOAT or target.formats[name].scale_from != "range" for name in kernel.operands[:2]
    ):
        yield "operands", "a bias with the operands' scale follows two statically scaled operands"
    if any(format.is_dynamic for format in operands) and (
        results or len(operands) != 2 or not operands[0].is_dynamic or not operands[1].weights
    ):
        yield "operands", "a scale taken at run time needs weights after it, and a float result"
