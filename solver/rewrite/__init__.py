"""Applying the chosen types to a module."""
