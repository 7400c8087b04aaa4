"""Labelled corpora: their tables, their splits and the recipes that make them."""
