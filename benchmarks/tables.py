"""Markdown tables, printed row by row as they are measured."""


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    texts = (f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.{2 if seconds < 10 else 1}f} s"
    return f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"


def mebibytes(count: float) -> str:
    return f"{count / 2**20:,.0f} MiB"


def ratio(value: float, base: float) -> str:
    return f"{value / base:.{2 if value < 10 * base else 1}f}x" if base else "n/a"
