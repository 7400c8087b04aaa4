"""Frame classifiers and the model file."""
