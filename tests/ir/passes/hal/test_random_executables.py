"""The pass keeps the constants of random executables, on devices that take different branches."""

from collections import Counter
from random import Random

from quantsat.ir.interpreter import Interpreter
from quantsat.ir.interpreter.executables import constants
from quantsat.ir.interpreter.hal import Device
from quantsat.ir.passes.hal import executables
from tests.ir.passes.hal.checks import canonicalize, names_of
from tests.ir.shorthand import build


def constant_block(random):
    keys = random.choices(['"a"', '"b"', '"c"', '"d"'], k=random.randint(1, 3))
    has_device = random.random() < 0.7

    def exit(label):
        names = [f"%{label}{n}" for n in range(len(keys))]
        lines = [
            f"{name} = arith.constant {{value = {random.randrange(5)} : i32}} : i32"
            for name in names
        ]
        return [*lines, f"hal.return {' '.join(names)}"]

    body = ["^entry(%device: !hal.device)"] if has_device else []
    if has_device and random.random() < 0.6:
        body += [f"%has = test.query %device {{key = {keys[0]}}} : i1", "cf.cond_br %has ^yes ^no"]
        body += ["^yes", *exit("x"), "^no"]
    type = f"({'!hal.device' * has_device}) -> ({', '.join(['i32'] * len(keys))})"
    head = f"hal.executable.constant.block {{function_type = {type}, keys = [{', '.join(keys)}]}}"
    return [f"  {head}", *(f"    {line}" for line in body + exit("y"))]


def evaluated(module, device):
    answers = iter(Random(device).choices([False, True], k=9))
    interpreter = Interpreter(module, {"test.query": lambda asked: [asked.id and next(answers)]})
    return constants(interpreter, module.body.first, Device(device))


def test_constants_are_kept():
    applied = Counter()
    for random in map(Random, range(100)):
        lines = [line for _ in range(random.randint(1, 4)) for line in constant_block(random)]
        before, after = (build("\n".join(["hal.executable.variant", *lines])) for _ in range(2))
        applied.update(canonicalize(after).rewrites)
        for device in "abcd":
            assert evaluated(after, device) == evaluated(before, device)
    assert names_of(executables.PATTERNS) <= set(applied)
