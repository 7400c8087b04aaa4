"""Builds and measures the bundled model. Only maintainers run it, and it is not in the wheel."""
