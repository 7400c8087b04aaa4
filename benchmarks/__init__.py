"""Timings of nonlex. docs/speed.md gives the method and the current figures."""
