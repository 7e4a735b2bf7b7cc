"""Whether option and report models take their fields' descriptions from docstrings.

For that pydantic has to find and parse their source, which is a fifth of a short command's time.
A process that shows no help and no schema may turn it off before it imports any model.
"""

wanted = True
