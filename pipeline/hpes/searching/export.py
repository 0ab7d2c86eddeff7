"""What a user takes away from a study: a config that reruns a point, its weights, or a folder."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
lazy from importlib import metadata

import tomli_w
lazy import numpy as np

from hpes.attachments import Attachments
from hpes.config.schema import Recorded
from hpes.errors import UserError
from hpes.provenance.inputs import Inputs
from hpes.provenance.program import FILE
from hpes.record import Run, Score, mean_measures
from hpes.searching.changes import ROUNDING, agrees, machine_of, tolerance_for
from hpes.stores.documents import Header
from hpes.wording import count, listing

CONFIG = "winner.toml"

_REQUIREMENT = re.compile(r"[\w.-]+==[\w.!-]+")


def winner_config(header: Header, inputs: Inputs, score: Score, folder: Path) -> str:
    """For a file in `folder`, which names the task where the search found it."""
    if header.reference is None:
        raise UserError(
            f"the objective of {header.name!r} was given as a Python object, which a config cannot "
            "name; --export writes its source too"
        )
    task = header.reference
    where, _, attribute = task.rpartition(":")
    if where.endswith(".py"):
        task = f"{os.path.relpath(where, folder.resolve())}:{attribute}"
    return _config(task, header, inputs, score)


def _config(task: str, header: Header, inputs: Inputs, score: Score) -> str:
    """`hpes run` gives it the seeds on which a winner is scored."""
    goal, is_rescored = header.definition.goal, header.conclusion is not None
    measures = {name: score.measures[name] for name in goal.measures if name in score.measures}
    table = {
        "task": task,
        "seed": header.definition.seed,
        "seeds": len(score.runs),
        "fixed": {name: value for name, value in score.params.items() if value is not None},
        "recorded": {
            "machine": machine_of(score.runs[0]),
            "none": [name for name, value in score.params.items() if value is None],
            "measures": measures if is_rescored else {},
            "files": inputs.file_digests(),
        },
    }
    return f"# Trial {score.trial} of {header.name}.\n" + tomli_w.dumps(table)


def compare_with_record(
    recorded: Recorded, runs: Sequence[Run], used: Inputs, same_point: bool
) -> tuple[str, bool]:
    """A sentence on whether runs repeat what a winner's config records, and whether they hold."""
    now = used.file_digests()
    edited = [name for name, was in recorded.files.items() if now.get(name, was) != was]
    changes = f"{listing(edited)} changed after the search" if edited else ""
    if not (same_point and recorded.measures):
        return f"{changes}." if edited else "", True
    measures = mean_measures([run for run in runs if run.state == "done"])
    pairs = {name: (was, measures.get(name, np.nan)) for name, was in recorded.measures.items()}
    if all(agrees(was, [new], ROUNDING) for was, new in pairs.values()):
        return "This repeats the recorded score.", True
    scores = listing(
        f"{name} was {was:.6g} and is now {new:.6g}" for name, (was, new) in pairs.items()
    )
    tolerance = tolerance_for(recorded.machine)
    if not edited and all(agrees(was, [new], tolerance) for was, new in pairs.values()):
        return f"This is near the recorded score, as on another processor: {scores}.", True
    cause = changes or "No file has changed; the libraries or the settings may have"
    return f"This is not the recorded score: {scores}. {cause}.", False


def winner_weights(header: Header, attachments: Attachments, suffix: str) -> bytes:
    """As a bare matrix in a `.npy` file; or else as `LearnedWeights.load` reads them."""
    if header.conclusion is None:
        raise UserError(f"{header.name!r} has no rescored winner yet, so no weights are stored")
    learned = [name.removesuffix(".npz") for name in attachments.files if name.endswith(".npz")]
    if suffix == ".npy":
        for name in [*filter(attachments.__contains__, ["weights_after", "weights"]), *learned]:
            np.save(file := io.BytesIO(), getattr(attachments[name], "weights", attachments[name]))
            return file.getvalue()
    elif learned:
        return attachments.files[f"{'weights' if 'weights' in learned else learned[0]}.npz"]
    raise UserError(
        f"the winner of {header.name!r} has no learned weights. To keep them, call "
        'hpes.attach("weights", lambda: sim.export(connection)) in the objective'
    )


def export_files(
    header: Header, inputs: Inputs, score: Score, attachments: Attachments
) -> dict[PurePosixPath, bytes]:
    """The files of a folder from which `hpes run winner.toml` repeats the score."""
    is_own = header.reference is None or ":" in header.reference
    if is_own and not (inputs.entry or inputs.program):
        raise UserError(
            f"{header.name!r} was stored without its source; run its search once more to add that"
        )
    texts = dict(inputs.program)
    for name, (location, text) in inputs.sources.items():
        # Code finds a file by importing it, or by its place beside the model.
        texts |= dict.fromkeys([name, location] if _is_plain(location) else [name], text)
    texts["requirements.txt"] = "".join(f"{line}\n" for line in _requirements(inputs, score))
    texts[CONFIG] = _config(inputs.entry or header.definition.task, header, inputs, score)
    files = {name: text.encode() for name, text in texts.items()}
    files |= {f"attachments/{name}": data for name, data in attachments.files.items()}
    for name in files:
        if not _is_plain(name):
            raise UserError(f"the stored study {header.name!r} is damaged: it has a file {name!r}")
    return {PurePosixPath(name): data for name, data in files.items()}


def left_out_of_export(inputs: Inputs) -> Iterator[str]:
    if inputs.program and not inputs.entry:
        yield f"The objective had no name. Give it one in {FILE}, and set `task` in {CONFIG} to it."
    elif inputs.program:
        yield f"Add any files that {FILE} reads, and check the folder with `hpes run`."
    if data := [place for place in inputs.file_digests() if place in inputs.data]:
        names = listing([place.removeprefix("./") for place in data[:5]] + ["…"] * (len(data) > 5))
        yield f"Data is not stored. Add the {count(len(data), 'file')} that it read: {names}."


def _is_plain(name: str) -> bool:
    """Whether the path stays inside a folder."""
    return all(part not in ("", ".", "..") for part in name.split("/")) and name.isprintable()


def _requirements(inputs: Inputs, score: Score) -> list[str]:
    """hpes is left out, as it is installed from its source."""
    ran_with = next((run.versions for run in score.runs if run.versions), {})
    versions = inputs.libraries | ran_with
    python, hpes = versions.pop("python", "?"), versions.pop("hpes", "?")
    packages = metadata.packages_distributions()
    pins = {f"{packages.get(name, [name])[0]}=={version}" for name, version in versions.items()}
    heading = " ".join(f"# The search ran on Python {python} and hpes {hpes}.".split())
    return [heading, *sorted(filter(_REQUIREMENT.fullmatch, pins), key=str.lower)]
