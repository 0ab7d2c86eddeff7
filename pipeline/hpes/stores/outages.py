"""Waiting for a store that is down or busy, and explaining one that is broken."""

import logging
import time
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from hpes.errors import UserError

logger = logging.getLogger(__name__)

RETRY_SECONDS = 0.2
QUIET_SECONDS = 1.0
REMINDER_SECONDS = 60.0


class Outage(UserError):
    """The store does not answer now, but may later."""


class Diagnosing(Protocol):
    name: str
    patience: float

    def diagnose(self, error: Exception) -> UserError | None:
        """What a database's error means to the user, or None if it is a fault in hpes."""


S = TypeVar("S", bound=Diagnosing)
P = ParamSpec("P")
R = TypeVar("R")


def guarded[S: Diagnosing, **P, R](
    method: Callable[Concatenate[S, P], R],
) -> Callable[Concatenate[S, P], R]:
    """Repeats a store's method through an outage, for as long as the store has patience."""

    @wraps(method)
    def call(store: S, /, *args: P.args, **kwargs: P.kwargs) -> R:
        start = time.monotonic()
        reminded = None
        while True:
            try:
                result = method(store, *args, **kwargs)
            except Exception as error:
                problem = store.diagnose(error)
                if problem is None:
                    raise
                now = time.monotonic()
                if not isinstance(problem, Outage) or now - start >= store.patience:
                    raise problem from None
                due = start + QUIET_SECONDS if reminded is None else reminded + REMINDER_SECONDS
                if now >= due:
                    logger.warning("Waiting for the store: %s", problem)
                    reminded = now
                time.sleep(RETRY_SECONDS)
            else:
                if reminded is not None:
                    logger.warning("%s is back after %.0f s.", store.name, time.monotonic() - start)
                return result

    return call
