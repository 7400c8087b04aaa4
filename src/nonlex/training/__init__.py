"""Fitting a detector to labelled corpora."""
