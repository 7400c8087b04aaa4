"""From audio to scores to events, for whole files and for streams."""
