"""From a priced graph and a user's demands to one kernel a site.

The `planner` lays the graph out as a `table` of choices, states that and a `goal` as a `problem`,
and hands it to the assignment solver.
"""
