"""Whether option and report models take their fields' descriptions from docstrings.

For that pydantic has to find and parse their source, which a short command can feel.
A process that shows no help and no schema may turn it off before it imports any model.
"""

wanted = True
