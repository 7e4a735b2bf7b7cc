"""The presolve: it bounds each option, so that CP-SAT is given only those that can matter.

It changes no answer. `cores` is the way in. It takes its bounds from a Lagrangian `relaxation`,
which solves a `factor_graph` by variable `elimination` at the budgets' `prices`.
"""
