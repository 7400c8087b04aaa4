"""A run's report: one HTML page, and its figures."""

from pathlib import Path

TEMPLATES = Path(__file__).with_name("templates")
