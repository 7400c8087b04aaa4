"""The frame grid, base tracks, named feature sets and their cache."""
