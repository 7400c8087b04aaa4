"""The one exception that nonlex raises on purpose."""


class NonlexError(Exception):
    """A problem that the user can mend. The message names the place, the cause and the remedy."""
