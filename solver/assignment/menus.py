"""Where each option stands in its choice."""

import numpy as np

from quantsat.solver.assignment.columns import Columns
from quantsat.solver.assignment.layout import Indices
from quantsat.solver.assignment.names import numbered


class Menus:
    """A menu is a list of options' names. Most choices share theirs with many others."""

    def __init__(self, written: Columns) -> None:
        labels, ends = tuple(written.options.tolist()), written.option_counts.cumsum().tolist()
        numbers: dict[tuple[int, ...], int] = {}
        menus: list[dict[str, int]] = []
        of_choice = []
        for index, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
            of_choice.append(numbers.setdefault(menu := labels[start:end], len(menus)))
            if len(numbers) > len(menus):
                names = (written.labels[label] for label in menu)
                menus.append(numbered("option", names, f"choices.{index}"))
        self.by_choice = [menus[number] for number in of_choice]
        """The position of each option by its name."""

        base = len(written.labels)
        self._offsets = np.array(of_choice, np.intp) * base
        keys = [number * base + label for menu, number in numbers.items() for label in menu]
        order = np.argsort(keys)
        self._keys = np.array(keys, np.intp)[order]
        self._positions = np.array([at for menu in numbers for at in range(len(menu))], int)[order]

    def positions(self, choices: Indices, labels: Indices) -> Indices:
        """The position of each label among its choice's options, or -1."""
        keys = self._offsets[choices] + labels
        at = np.searchsorted(self._keys[:-1], keys)
        return np.where(self._keys[at] == keys, self._positions[at], -1)
