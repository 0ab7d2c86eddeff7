"""The error that separates a user's mistake from a fault in hpes."""

from collections.abc import Iterable
lazy from difflib import get_close_matches

MAX_LISTED = 40
MAX_NAME_LENGTH = 100


class UserError(ValueError):
    """A mistake in what the user gave. The message names the cause, the value and a remedy.

    The commands print it without a traceback and exit with 2.
    """


def suggest(word: str, options: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest option, or else all of them."""
    by_lowercase = {option.lower(): option for option in options}
    if close := get_close_matches(word.lower(), by_lowercase, n=1):
        return f"did you mean {by_lowercase[close[0]]}?"
    listed = list(by_lowercase.values())
    more = ", …" if len(listed) > MAX_LISTED else ""
    return f"choose from {', '.join(listed[:MAX_LISTED])}{more}" if listed else "there are none"


def check_name(name: str) -> str:
    """A study's or a parameter's."""
    if not name.isprintable() or not 0 < len(name) <= MAX_NAME_LENGTH:
        raise UserError(f"the name {name!r} must be 1 to {MAX_NAME_LENGTH} printable characters")
    return name
