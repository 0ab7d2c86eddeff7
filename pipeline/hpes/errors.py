"""The error that separates a user's mistake from a fault in hpes."""


class UserError(ValueError):
    """A mistake in what the user gave. The message names the cause, the value and a remedy.

    The commands print it without a traceback and exit with 2.
    """
