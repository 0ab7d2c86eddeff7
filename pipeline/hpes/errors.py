"""The error that separates a user's mistake from a fault in hpes."""

import re
from collections.abc import Iterable
lazy from difflib import get_close_matches

MAX_LISTED = 40
MAX_NAME_LENGTH = 100

_LOGIN = re.compile(r"://.*(?<!//user:password)@")  # all but the example that messages give
_SECRET_OPTION = re.compile(r"([?&]\w*(?:password|properties)=)[^&\s\"']*", re.IGNORECASE)
_MONGO_URI = re.compile(r"mongo[\w+]*://", re.IGNORECASE)


class UserError(ValueError):
    """A mistake in what the user gave. The message names the cause, the value and a remedy.

    The commands print it without a traceback and exit with 2.
    """

    def __init__(self, message: str) -> None:
        super().__init__(hide_passwords(message))


def hide_passwords(text: str) -> str:
    """A URI can be given in any wrong place, and must not be quoted from there."""
    return _SECRET_OPTION.sub(r"\1…", _LOGIN.sub("://…@", text))


def is_uri(text: str) -> bool:
    """Whether it is MongoDB's, or may hold a password."""
    return bool(_LOGIN.search(text) or _MONGO_URI.search(text))


def refuse_uri(text: str) -> None:
    """For names and paths, which would be stored, or quoted in part."""
    if is_uri(text):
        raise UserError(
            "a MongoDB URI must follow --store (in Python, store=), or be set as HPES_STORE"
        )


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
    refuse_uri(name)
    if not name.isprintable() or not 0 < len(name) <= MAX_NAME_LENGTH:
        raise UserError(f"the name {name!r} must be 1 to {MAX_NAME_LENGTH} printable characters")
    return name
