"""Latency profiles: what this machine's kernels and conversions take."""
