"""Figures and HTML pages."""

from pathlib import Path

TEMPLATES = Path(__file__).with_name("templates")
