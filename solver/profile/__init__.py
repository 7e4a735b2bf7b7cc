"""Latency profiles: what this machine's kernels and conversions take."""

from quantsat.solver.profile.measure import measure_profile

__all__ = ["measure_profile"]
