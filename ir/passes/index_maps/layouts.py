"""Reads a memref's layout as a weighted sum of its indices."""

import re

_NUMBER = r"-?\d{1,19}"
_STRIDED = re.compile(rf"strided<\[((?>(?:\?|{_NUMBER}),?)*+)\](?:,offset:(\?|{_NUMBER}))?>")
_TERM = rf"d\d+(?:\*(?:s\d+|{_NUMBER}))?|s\d+|{_NUMBER}"
_LINEAR = re.compile(rf"affine_map<[^-]*->\(((?:{_TERM})(?>\+(?:{_TERM}))*+)\)>")

Term = tuple[int | None, int | str]
"""An axis, or None for the offset, and its weight: a number, or the description of a symbol."""


def layout_terms(layout: str, rank: int) -> list[Term] | None:
    """None if the layout is not strided."""
    layout = "".join(layout.split())
    if strided := _STRIDED.fullmatch(layout):
        terms: list[Term] = [
            (axis, f"the stride of dimension {axis}" if stride == "?" else int(stride))
            for axis, stride in enumerate(filter(None, strided[1].split(",")))
        ]
        offset = "the offset" if strided[2] == "?" else int(strided[2] or 0)
        return [*terms, (None, offset)] if len(terms) == rank else None
    if linear := _LINEAR.fullmatch(layout):
        terms = list(map(_term, linear[1].split("+")))
        return terms if all(axis is None or axis < rank for axis, _ in terms) else None
    return None


def _term(text: str) -> Term:
    first, _, weight = text.partition("*")
    axis, weight = (int(first[1:20]), weight or "1") if first[0] == "d" else (None, first)
    return axis, f"the layout symbol {weight[1:]}" if weight[0] == "s" else int(weight)
