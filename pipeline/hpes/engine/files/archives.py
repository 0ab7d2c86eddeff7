"""Arrays and a JSON header in one `.npz` file, with no pickle in it."""

import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np

from hpes.errors import UserError

StrPath = str | os.PathLike[str]
File = StrPath | IO[bytes]
Arrays = dict[str, np.ndarray]


def write(
    path: File, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    """Replaces the file at a path only once the new one is whole."""
    text = json.dumps({"format": kind, "version": version, **header})
    content: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    if not isinstance(path, str | os.PathLike):
        np.savez(path, **content)
        return
    target = Path(path)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as folder:
        draft = Path(folder, target.name)
        with draft.open("wb") as file:
            np.savez(file, **content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def read(path: File, kind: str, version: int) -> tuple[dict[str, Any], Arrays]:
    opened = Path(path).open("rb") if isinstance(path, str | os.PathLike) else nullcontext(path)  # noqa: SIM115
    with opened as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            header = json.loads(arrays.pop("header").tobytes())
            found = header["format"], header["version"]
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
            raise UserError(f"{path} is damaged, or is not an {kind} file: {error}") from error
    if found[0] != kind:
        raise UserError(f"{path} is an {found[0]} file, not an {kind} file")
    if found[1] != version:
        raise UserError(
            f"{path} has format version {found[1]}, and this hpes reads version {version}: "
            "upgrade hpes"
        )
    return header, arrays
