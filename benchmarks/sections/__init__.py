"""Each section prints its tables. Its docstring, printed above them, is its method."""

from collections.abc import Callable

from benchmarks.plan import Plan
from benchmarks.sections import assignments, interfaces, load, peers, real_models, scaling

SECTIONS: dict[str, Callable[[Plan], None]] = {
    "interfaces": interfaces.interfaces,
    "peers": peers.peers,
    "scaling": scaling.scaling,
    "reshapes": scaling.reshapes,
    "solver": assignments.solver,
    "cp-sat": assignments.cp_sat,
    "load": load.load,
    "defaults": real_models.defaults,
    "rivals": real_models.rivals,
    "small": real_models.small,
    "times": real_models.times,
    "memory": real_models.memory,
    "awkward": real_models.awkward,
    "stablehlo": real_models.stablehlo,
}
