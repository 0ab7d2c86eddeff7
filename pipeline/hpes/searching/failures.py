"""When a search whose trials only fail gives up, and what it then says."""

import logging
import re
import shlex
from collections import Counter
from collections.abc import Sequence

from hpes.errors import UserError
from hpes.record import Trial

logger = logging.getLogger(__name__)

SUSPECT_AFTER = 10
"""If this many trials, counted from the first, fail by a mistake in the code, the search ends."""

GIVE_UP_AFTER = 200
"""Other failures may only mark points as infeasible. This many leave a region of 2% unfound once
in 50 searches."""

_MISTAKE = re.compile(
    r"(Name|UnboundLocal|Import|ModuleNotFound|Attribute|Type|Key|Syntax|FileNotFound)Error\b"
    r"|.*the objective (returned no|gave)|the measures? |it killed|it timed out"
)


def check_failures(name: str, trials: Sequence[Trial]) -> None:
    """Call it with a revision's first trials each time that one more has failed like all before."""
    broken = all(_MISTAKE.match(trial.reason or "") for trial in trials)
    if len(trials) == GIVE_UP_AFTER or (len(trials) == SUSPECT_AFTER and broken):
        raise all_failed(name, trials)
    if len(trials) == SUSPECT_AFTER:
        logger.warning(
            "The first %d trials failed; still looking for a point that works.\n%s",
            *(len(trials), _reasons(trials)),
        )


def all_failed(name: str, trials: Sequence[Trial]) -> UserError:
    first, last = trials[0].number, trials[-1].number
    span = f"from trial {first} to {last}" if first else f"up to trial {last}"
    return UserError(
        f"every trial of {name!r} {span} failed:\n{_reasons(trials)}\n"
        f"For a log and a traceback: hpes trials {shlex.quote(name)} --show {first}"
    )


def _reasons(trials: Sequence[Trial]) -> str:
    reasons = Counter(trial.reason for trial in trials)
    return "\n".join(f"  {times} × {reason}" for reason, times in reasons.most_common(3))
