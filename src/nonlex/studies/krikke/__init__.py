"""Krikke and Truong (2013): fillers and laughter, with Gaussian mixtures."""
