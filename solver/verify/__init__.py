"""Checking exported models against the float one, and searching until one meets the goal."""
