"""Find fillers, laughter and confirmations in speech."""
