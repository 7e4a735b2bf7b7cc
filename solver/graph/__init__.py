"""The constraint analysis graph: which formats each tensor may take, and what ties them.

`build` gives every op all the kernels of its rule, and `legality` rules out those that cannot be
used. Once there are ranges, `propagate` spreads them, and `kernels` lists each constant's formats.
"""
