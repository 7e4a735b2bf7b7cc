"""The interfaces: HTTP, the command line and Python."""
