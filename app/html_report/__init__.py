"""A quantization report as one HTML file that needs no network."""

from quantsat.app.html_report.page import render

__all__ = ["render"]
