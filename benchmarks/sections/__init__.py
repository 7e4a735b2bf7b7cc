"""Each section prints its tables. Its docstring, printed above them, is its method."""

from collections.abc import Callable

from benchmarks.plan import Plan
from benchmarks.sections import (
    assignments,
    head_to_head,
    interfaces,
    language,
    load,
    peers,
    real_models,
    scaling,
    task_terms,
)

SECTIONS: dict[str, Callable[[Plan], None]] = {
    "interfaces": interfaces.interfaces,
    "peers": peers.peers,
    "scaling": scaling.scaling,
    "tenfold": scaling.tenfold,
    "reshapes": scaling.reshapes,
    "solver": assignments.solver,
    "cp-sat": assignments.cp_sat,
    "load": load.load,
    "defaults": real_models.defaults,
    "rivals": head_to_head.rivals,
    "untuned": head_to_head.untuned,
    "small": real_models.small,
    "times": head_to_head.times,
    "memory": real_models.memory,
    "awkward": real_models.awkward,
    "agreement": task_terms.agreement,
    "accuracy": task_terms.accuracy,
    "confidence": task_terms.confidence,
    "media": task_terms.media,
    "comparisons": task_terms.comparisons,
    "decoders": language.decoders,
    "language-rivals": language.language_rivals,
    "large-decoders": language.large_decoders,
    "stablehlo": real_models.stablehlo,
    "litert": real_models.litert,
    "openvino": head_to_head.openvino,
}
