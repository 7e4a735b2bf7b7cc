"""Exported folders that generate text: a decoder with a cache, and perhaps an encoder before it."""
