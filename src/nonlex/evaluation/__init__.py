"""Frame and event metrics, and their intervals."""
