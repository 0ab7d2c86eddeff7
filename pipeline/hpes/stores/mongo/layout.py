"""A job as one of hyperopt's trial documents, and back.

hyperopt's fields hold the state, the claim and the loss. What it has no place for is under `hpes`.
The constants repeat hyperopt's, which takes a second to import: reading a study does without it.
"""

import json
import math
from collections.abc import Callable, Mapping
from typing import Any

from hpes.record import State
from hpes.stores.documents import Header, Job, Key, Stage

NEW, RUNNING, DONE, ERROR = range(4)
MAX_SHOWN_LENGTH = 1000

# A failure is a finished job, as hyperopt's TPE would otherwise not steer away from it.
STATES: dict[State, tuple[int, str]] = {
    "queued": (NEW, "new"),
    "running": (RUNNING, "running"),
    "done": (DONE, "ok"),
    "failed": (DONE, "fail"),
    "stopped": (DONE, "suspended"),
}

UNCLAIMED = "hpes"
"""The owner of a queued job. hyperopt's own workers take only jobs that have none."""

BY_KEY = [("hpes.study", 1), ("hpes.key", 1)]
QUEUE = [("hpes.study", 1), ("state", 1), ("_id", 1)]


def exp_key(study: str, stage: Stage) -> str:
    """Rescoring and controls have keys of their own, so that `best_trial` never picks one."""
    return study if stage == "search" else f"{study}::{stage}"


def misc_of(header: Header, job: Job) -> dict[str, Any]:
    tid = job.key.trial
    if job.key.stage == "search":
        tid = tid * header.definition.seeds + job.key.repeat
    # MongoDB gives a meaning to names that start with $. The job's request has them all.
    shown = [n for n in header.definition.varied if n in job.params and not n.startswith("$")]
    return {
        "tid": tid,
        "cmd": ["hpes", header.definition.task],
        "workdir": None,
        "idxs": {name: [tid] for name in shown},
        "vals": {name: [_scalar(job.params[name])] for name in shown},
    }


def _scalar(value: Any) -> Any:
    fits = isinstance(value, float | None) or (isinstance(value, int) and abs(value) < 2**63)
    if fits:
        return value
    text = value if isinstance(value, str) and value.isprintable() else json.dumps(value)
    return text[:MAX_SHOWN_LENGTH]


def result_of(header: Header, job: Job) -> dict[str, Any]:
    result: dict[str, Any] = {"status": STATES[job.run.state][1]}
    if job.run.state == "done":
        costs = header.definition.goal.costs(job.run.measures)
        result["loss"] = float(costs[0]) if costs else math.nan
    return result


def own_fields(header: Header, job: Job) -> dict[str, Any]:
    identity = {"study": header.id, "key": str(job.key), "stage": job.key.stage}
    return identity | {"attempts": job.attempts, "log": job.log}


def state_of(state: Any, status: Any) -> State:
    if state in (NEW, RUNNING):
        return "queued" if state == NEW else "running"
    return next((ours for ours, theirs in STATES.items() if theirs == (state, status)), "failed")


def job_of(
    header: Header, document: Mapping[str, Any], text_of: Callable[[Any], Any]
) -> Job | None:
    """None for a document that does not even say which job it is."""
    own, result = document["hpes"], document.get("result")
    try:
        key = Key.parse(own["key"])
    except ValueError, TypeError, KeyError, AttributeError:
        return None
    status = result.get("status") if isinstance(result, dict) else None
    state = state_of(document.get("state"), status)
    owner = None if state == "queued" else document.get("owner")
    texts = (text_of(own.get(name)) for name in ("request", "outcome", "log", "curves"))
    return Job.decode(header, key, state, owner, own.get("attempts"), *texts)
