"""What a user takes away from a study: a config that reruns its winner, and the learned weights."""

import io
import os
from pathlib import Path

import numpy as np
import tomli_w

from hpes.errors import UserError
from hpes.record import Score, Study
from hpes.stores.documents import Header


def winner_config(header: Header, score: Score, folder: Path) -> str:
    """For a file in `folder`. `hpes run` gives it the seeds on which the winner was scored."""
    if header.reference is None:
        raise UserError(
            f"the objective of {header.name!r} was given as a Python object, which a config cannot "
            "name; `hpes best --json` gives its parameters"
        )
    task = header.reference
    where, _, attribute = task.rpartition(":")
    if where.endswith(".py"):
        task = f"{os.path.relpath(where, folder.resolve())}:{attribute}"
    table = {
        "task": task,
        "seed": header.definition.seed,
        "seeds": len(score.runs),
        # TOML has no None, which stands for the task's default anyway.
        "fixed": {name: value for name, value in score.params.items() if value is not None},
    }
    return f"# Trial {score.trial}, the best of {header.name}.\n" + tomli_w.dumps(table)


def winner_weights(study: Study, score: Score) -> bytes:
    """As a `.npy` file: those that the winner learned on the first of its final seeds."""
    if study.winner is None:
        raise UserError(f"{study.name!r} has no rescored winner yet, so no weights are stored")
    arrays = score.attachments
    if "weights_after" not in arrays:
        raise UserError(f"the task of {study.name!r} gave no weights_after in a replay")
    file = io.BytesIO()
    np.save(file, arrays["weights_after"])
    return file.getvalue()
