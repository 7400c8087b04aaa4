"""Made-up and altered audio that widens a small training set."""
