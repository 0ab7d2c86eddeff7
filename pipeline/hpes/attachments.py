"""`hpes.attach`: arrays, figures and learned weights that are kept for winners only.

They are stored as a zip archive with one file each. Nothing in it is ever unpickled.
"""

import contextlib
import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

lazy import numpy as np

from hpes.errors import UserError
lazy from hpes.engine import LearnedWeights

MAX_BYTES = 900_000_000  # SQLite holds a billion bytes in a value

_NAME = re.compile(r"\w[\w .-]{0,99}")  # also a file's name, on any system

_collected: ContextVar[dict[str, bytes] | None] = ContextVar("attachments", default=None)


def attach(name: str, value: Any) -> None:
    """Keeps something from an objective's run, if that run belongs to a winner.

    The search keeps what the winner, and each point of a front, attaches on its first final seed.
    In every other run, and outside a search, the call does nothing.

    Args:
        name: Up to 100 letters, digits, spaces, dots, hyphens and underscores.
        value: An array, a Matplotlib figure or `LearnedWeights`. If making it takes time, pass a
            function without arguments that returns it: only winners call that.

    Example:
        >>> hpes.attach("output", sim.data[probe])
        >>> hpes.attach("weights", lambda: sim.export(connection))
        >>> study.winner.score.attachments["output"]
    """
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise UserError(f"hpes.attach: {name!r} is no name of 1 to 100 letters, digits or ' ._-'")
    if (files := _collected.get()) is None:
        return
    suffix, data = _encode(name, value() if callable(value) else value)
    for earlier in [file for file in files if _stem(file) == name]:
        del files[earlier]
    files[name + suffix] = data
    if (size := sum(map(len, files.values()))) > MAX_BYTES:
        raise UserError(f"the attachments take {size:,} bytes, and the limit is {MAX_BYTES:,}")


def _encode(name: str, value: Any) -> tuple[str, bytes]:
    file = io.BytesIO()
    if hasattr(value, "savefig"):
        value.savefig(file, format="png", dpi=150, bbox_inches="tight")
        return ".png", file.getvalue()
    if hasattr(value, "connect") and isinstance(value, LearnedWeights):  # spares importing Nengo
        value.save(file)
        return ".npz", file.getvalue()
    try:
        np.save(file, value, allow_pickle=False)
    except ValueError:
        raise UserError(
            f"the attachment {name!r} is a {type(value).__name__}, and not an array of numbers, "
            "a Matplotlib figure or LearnedWeights"
        ) from None
    return ".npy", file.getvalue()


@contextlib.contextmanager
def collecting(wanted: bool) -> Iterator[dict[str, bytes]]:
    """Within the block, `attach` adds to these files, if they are wanted."""
    files: dict[str, bytes] = {}
    with _collected.set(files if wanted else None):
        yield files


def pack(files: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)  # with no date, so runs are repeatable
    return packed.getvalue()


@dataclass(frozen=True)
class Image:
    """A figure that was attached. A notebook shows it."""

    png: bytes = field(repr=False)

    def save(self, path: str | Path) -> None:
        Path(path).write_bytes(self.png)

    def _repr_png_(self) -> bytes:
        return self.png


class Attachments(Mapping[str, Any]):
    """Arrays, `Image`s and `LearnedWeights` by name. Each is decoded when it is asked for."""

    def __init__(self, *archives: bytes | None) -> None:
        self.files: dict[str, bytes] = {}
        """The content of each, by the name of its file."""
        for packed in filter(None, archives):
            with zipfile.ZipFile(io.BytesIO(packed)) as archive:
                self.files |= {name: archive.read(name) for name in archive.namelist()}
        self._file_of = {_stem(file): file for file in self.files}

    def __getitem__(self, name: str) -> Any:
        file = self._file_of[name]
        if file.endswith(".png"):
            return Image(self.files[file])
        data = io.BytesIO(self.files[file])
        return LearnedWeights.load(data) if file.endswith(".npz") else np.load(data)

    def __contains__(self, name: object) -> bool:
        return name in self._file_of

    def __iter__(self) -> Iterator[str]:
        return iter(self._file_of)

    def __len__(self) -> int:
        return len(self._file_of)

    def __eq__(self, other: object) -> bool:
        return self.files == getattr(other, "files", other)

    def __repr__(self) -> str:
        return f"Attachments({', '.join(self.files)})"


def _stem(file: str) -> str:
    return file.rpartition(".")[0]
