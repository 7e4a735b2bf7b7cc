"""Random programs whose statistics are true for one input, which comes with them."""

import random

import numpy as np

_OPS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "matmul": np.matmul,
    "dense": lambda a, b, bias: a @ b + bias,
    "stablehlo.reshape": lambda a: a,
    "stablehlo.negate": np.negative,
    "func.call": lambda a: a + a,
}
_ARITY = {"dense": 3, "stablehlo.reshape": 1, "stablehlo.negate": 1, "func.call": 1}
_CALLEE = "func @twice(%v: T) -> T\n  %y = add %v %v\n  return %y\n"


class RandomProgram:
    def __init__(self, seed, steps):
        self._random = random.Random(seed)
        self._lines, self._values = [], {}
        self.input = self._matrix()
        self._measured("%x", self.input)
        for _ in range(steps):
            self._step()
        returned = list(self._values)[-2:]
        types = ", ".join("T" for _ in returned)
        lines = [*self._lines, f"return {' '.join(returned)}"]
        body = "\n".join(f"  {line}" for line in lines)
        callee = _CALLEE if "func.call" in body else ""
        self.text = f"{callee}func @f(%x: T) -> ({types})\n{body}"
        self.largest = max(np.abs(value).max() for value in self._values.values())

    def _step(self):
        if self._random.random() < 0.1:
            name, value = self._random.choice(list(self._values.items()))
            at = len(self._lines)
            self._lines += [f"cf.br {name} ^b{at}", f"^b{at}(%v{at}: T)"]
            self._values[f"%v{at}"] = value
        op = self._random.choice(list(_OPS))
        operands = [self._operand() for _ in range(_ARITY.get(op, 2))]
        value = _OPS[op](*(self._values[name] for name in operands))
        attributes = " {callee = @twice}" if op == "func.call" else ""
        if "." not in op and (np.abs(value).max() > 3 or self._random.random() < 0.2):
            attributes, value = " {clamp_min = -1.0, clamp_max = 2.0}", np.clip(value, -1, 2)
        name = self._define(f"{op} {' '.join(operands)}{attributes}")
        # These say nothing of their own range, and would saturate on a borrowed one.
        needs_statistics = op in ("mul", "matmul", "dense", "stablehlo.negate")
        if needs_statistics or self._random.random() < 0.6:
            self._measured(name, value)
        else:
            self._values[name] = value

    def _operand(self):
        if self._random.random() > 0.3:
            return self._random.choice(list(self._values))
        value = self._matrix()
        name = self._define(f"const {value.tolist()}")
        self._values[name] = value
        return self._measured(name, value) if self._random.random() < 0.3 else name

    def _measured(self, name, value):
        name = self._define(f"stats {name} [{value.min() - 0.1:.3f}, {value.max() + 0.1:.3f}]")
        if self._random.random() < 0.15:
            name = self._define(f'quant.coupled_ref {name} {{coupledKey = "key"}}')
        self._values[name] = value
        return name

    def _define(self, op):
        name = f"%v{len(self._lines)}"
        self._lines.append(f"{name} = {op}")
        return name

    def _matrix(self):
        return np.reshape([self._random.randint(-99, 99) / 100 for _ in range(4)], (2, 2))
