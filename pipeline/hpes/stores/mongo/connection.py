"""From a URI to a database, and from pymongo's errors to messages. Neither shows a password."""

import re
from typing import Any

from pymongo import MongoClient, errors
from pymongo.database import Database
from pymongo.uri_parser import parse_uri
lazy from dns.exception import DNSException, Timeout
lazy from dns.resolver import NoNameservers

from hpes.errors import UserError
from hpes.stores.base import Outage

DEFAULT_DATABASE = "hpes"

_EXAMPLE = "mongodb://user:password@host:27017/database"
_UNREADABLE = (errors.PyMongoError, ValueError, TypeError, OSError)

# The URI's own values win. Without a socket timeout, a lost link would hang a call for ever.
_DEFAULT_OPTIONS: dict[str, Any] = {
    "serverSelectionTimeoutMS": 3_000,
    "connectTimeoutMS": 2_500,
    "socketTimeoutMS": 30_000,
    "appname": "hpes",
}
# A queue must be read where it is written, and one bad document must not spoil a query.
_REQUIRED_OPTIONS: dict[str, Any] = {
    "connect": False,  # DNS is then asked by the first call, which can wait out its failure
    "readPreference": "primary",
    "datetime_conversion": "DATETIME_CLAMP",
    "unicode_decode_error_handler": "replace",
}

_UNAUTHORIZED, _AUTHENTICATION_FAILED = 13, 18
# CursorNotFound, ShutdownInProgress, QueryPlanKilled and three kinds of Interrupted.
_CUT_SHORT = {43, 91, 175, 11600, 11601, 11602}
# What the specification of retryable reads and writes adds: a network that fails between servers,
# a time limit, and a change of primary.
_RETRYABLE = {6, 7, 89, 134, 189, 262, 9001, 10058, 10107, 13435, 13436}


def connect(uri: str) -> tuple[Database[Any], str]:
    """The URI's database, and a name for it that is safe to print. Nothing is sent yet."""
    parsed = _parse(uri)
    given = {option.lower() for option in parsed["options"]}
    options = {k: v for k, v in _DEFAULT_OPTIONS.items() if k.lower() not in given}
    database = parsed["database"] or DEFAULT_DATABASE
    nodes = parsed["nodelist"]
    hosts = nodes[0][0] if uri.startswith("mongodb+srv") else ",".join(_address(*n) for n in nodes)
    name = f"{uri.partition('://')[0]}://{hosts}/{database}"
    try:
        return MongoClient(uri, **options, **_REQUIRED_OPTIONS)[database], name
    except _UNREADABLE as error:
        raise UserError(f"cannot use {name}: {_first_clause(error)}") from None


def _address(host: str, port: int | None) -> str:
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


def _parse(uri: str) -> dict[str, Any]:
    """pymongo's messages quote the URI, so they are shown only for one without credentials."""
    scheme, _, rest = uri.partition("://")
    if scheme not in ("mongodb", "mongodb+srv"):
        raise UserError(f"the store is neither a folder nor a MongoDB URI such as {_EXAMPLE}")
    # With a bare / in it, the start of a password would be read as a port, and then printed.
    if not re.match(r"[^?]*/[^?]*@", rest):
        try:
            return _parse_offline(scheme, rest)
        except _UNREADABLE:
            pass
    try:
        _parse_offline(scheme, rest.rpartition("@")[2])
    except _UNREADABLE as error:
        secret_options = re.search("password|properties", rest.partition("?")[2], re.IGNORECASE)
        cause = "check its host and options" if secret_options else _first_clause(error)
        raise UserError(f"the MongoDB URI is malformed: {cause}. Its form is {_EXAMPLE}") from None
    raise UserError(
        "the MongoDB URI's user name or password is malformed: percent-encode any of "
        ": / ? # [ ] @ % in them, as in p%40ss for p@ss"
    )


def _parse_offline(scheme: str, rest: str) -> dict[str, Any]:
    """As a plain URI, since parsing one with +srv asks DNS, whose failure is an outage."""
    if scheme.endswith("+srv"):
        rest = re.sub(r"(?<=[?&])srv\w+=[^&]*&?", "", rest, flags=re.IGNORECASE).rstrip("&?")
    return parse_uri(f"mongodb://{rest}", warn=False)  # a misspelt `tls` must be an error


def diagnose(error: Exception, name: str) -> UserError | None:
    if not isinstance(error, errors.PyMongoError):
        return None
    code = getattr(error, "code", None)
    unconfirmed = isinstance(error, errors.WriteConcernError) or (
        isinstance(error, errors.BulkWriteError) and error.details.get("writeConcernErrors")
    )
    if isinstance(error.__cause__, DNSException):
        kind = Outage if isinstance(error.__cause__, Timeout | NoNameservers) else UserError
        return kind(f"cannot look up {name} in DNS: {_first_clause(error)}")
    if isinstance(error, errors.BulkWriteError) and error.details["writeErrors"]:
        code = error.details["writeErrors"][0]["code"]
    passing = code in _CUT_SHORT | _RETRYABLE or error.has_error_label("RetryableWriteError")
    if isinstance(error, errors.ConnectionFailure) or unconfirmed or passing:
        cause = _first_clause(error)
        hint = "; does the server need tls=true?" if "connection closed" in cause else ""
        return Outage(f"cannot reach {name} ({cause}){hint}")
    if code == _AUTHENTICATION_FAILED:
        return UserError(
            f"{name} refused the user name or password; "
            "if the user belongs to another database, add ?authSource=admin"
        )
    if code == _UNAUTHORIZED:
        return UserError(f"{name} needs a user with the role readWrite, given as in {_EXAMPLE}")
    if isinstance(error, errors.BulkWriteError):
        return UserError(f"{name} refused a job: {error.details['writeErrors'][0]['errmsg']}")
    return UserError(f"{name} refused a request: {_first_clause(error)}")


def _first_clause(error: Exception) -> str:
    """Without the pages of topology and settings that pymongo appends."""
    tail = (
        r" \(configured timeouts|, Timeout: |, full error|\. Did you mean one of|: Server Do53|\n"
    )
    return re.split(tail, str(error))[0].rstrip(".")
