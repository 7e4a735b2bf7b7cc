"""The constraint analysis graph: which formats each tensor may take, and what ties them.

`build` gives every op all the kernels of its rule. Then `propagate` finds the ranges, and `kernels`
rules out what cannot be used. `typed` does all of that for IR with statistics.
"""
