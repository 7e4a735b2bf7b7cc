"""Which of a module's resources are still in use."""

from quantsat.ir.core import Module


def drop_unused_resources(module: Module, candidates: set[str]) -> None:
    """Remove those of `candidates` that no attribute names any more."""
    for name in candidates - named_resources(module):
        del module.resources[name]


def named_resources(module: Module) -> set[str]:
    if not module.resources:
        return set()
    texts = (
        text
        for op in module.walk()
        for text in (*op.attributes.values(), *op.properties.values())
        if "dense_resource<" in text
    )
    names = (part.partition(">")[0] for text in texts for part in text.split("dense_resource<")[1:])
    return {name.strip().strip('"') for name in names} & module.resources.keys()
