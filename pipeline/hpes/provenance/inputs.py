"""What runs have used, as plain data."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple, Self

from hpes.errors import hide_passwords
from hpes.provenance.sources import changed_statements, counted_code
from hpes.wording import listing

_URI = re.compile(r"""mongo[\w+]*://[^\s"']+""", re.IGNORECASE)
_SECRET = re.compile(
    r"""((?:(?i:password|passwd|secret|api_?key|access_?key)|_TOKEN)\w*["']?]?\s*[=:]\s*)"""
    r"""(["'])[^"'\\\n]+\2"""
)


class SourceFile(NamedTuple):
    location: str
    text: str


class DataFile(NamedTuple):
    digest: str
    stamp: str = ""
    """Its inode, size and times. While these stay the same, it need not be read again."""


@dataclass
class Inputs:
    sources: dict[str, SourceFile] = field(default_factory=dict)
    """The user's files that were loaded, by the path that an import gives them."""
    used_names: set[str] = field(default_factory=set)
    """The names in those files that are used from outside them."""
    data: dict[str, DataFile] = field(default_factory=dict)
    """The files that were read, by their locations."""
    written: set[str] = field(default_factory=set)
    """The locations that runs wrote to. Such a file is a cache or an output, and does not count."""
    patterns: list[str] = field(default_factory=list)
    """The config's `inputs`, as locations."""
    libraries: dict[str, str] = field(default_factory=dict)
    memory: dict[str, str] = field(default_factory=dict)
    """For an objective in a script or a notebook: a digest of each function and value it uses."""
    program: dict[str, str] = field(default_factory=dict)
    """For such an objective: files that define it. They are for exports, and are not compared."""
    entry: str = ""
    """The objective as `file.py:name`, among the `sources` or the `program`."""

    def update(self, later: Inputs) -> None:
        self.sources |= later.sources
        self.used_names |= later.used_names
        self.data |= later.data
        self.written |= later.written
        self.patterns = later.patterns or self.patterns
        self.libraries |= later.libraries
        if later.memory or later.entry:
            self.memory, self.program, self.entry = later.memory, later.program, later.entry

    def without(self, known: Inputs) -> Inputs:
        """What this would add to `known`."""
        digests = {location: file.digest for location, file in known.data.items()}
        new = Inputs(
            {name: file for name, file in self.sources.items() if known.sources.get(name) != file},
            self.used_names - known.used_names,
            {
                location: file
                for location, file in self.data.items()
                if digests.get(location) != file.digest and location not in known.written
            },
            (self.written & digests.keys()) - known.written,
            self.patterns if self.patterns != known.patterns else [],
            dict(self.libraries.items() - known.libraries.items()),
        )
        own = self.memory, self.program, self.entry
        if any(own) and own != (known.memory, known.program, known.entry):
            new.memory, new.program, new.entry = self.memory, self.program, self.entry
        return new

    def changes(self, later: Inputs) -> Iterator[str]:
        """A phrase for each file that both have, if it differs in what can bear on a result."""
        before = {name: file.text for name, file in self.sources.items()}
        after = before | {name: file.text for name, file in later.sources.items()}
        used = self.used_names | later.used_names
        for name, parts in changed_statements(before, after, used).items():
            yield f"{name} has changed" + (f" in {listing(parts[:5])}" if parts else "")
        for location in sorted((self.data.keys() & later.data.keys()) - self.written):
            if self.data[location].digest != later.data[location].digest:
                yield f"{location.removeprefix('./')} has changed"

    def code_digest(self) -> str:
        """For telling at a glance whether two studies ran the same code."""
        texts = {name: file.text for name, file in self.sources.items()}
        return digest(repr([counted_code(texts, self.used_names), sorted(self.memory.items())]))[
            :12
        ]

    def file_digests(self) -> dict[str, str]:
        sources = self.program | {name: file.text for name, file in self.sources.items()}
        data = {place: file.digest for place, file in self.data.items() if file.stamp}
        kept = {place: data[place] for place in sorted(data.keys() - self.written)}
        return {name: digest(text) for name, text in sources.items()} | kept

    def encode(self) -> bytes:
        return json.dumps(vars(self), default=sorted, sort_keys=True).encode()

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        inputs = cls(**json.loads(stored))
        inputs.sources = {name: SourceFile(*file) for name, file in inputs.sources.items()}
        inputs.data = {location: DataFile(*file) for location, file in inputs.data.items()}
        inputs.used_names, inputs.written = set(inputs.used_names), set(inputs.written)
        return inputs


@dataclass(frozen=True)
class Folders:
    """Gives files locations that stay the same when a project is moved.

    `./x` starts from the working folder, `x` from the model's, and any other is absolute.
    """

    model: Path
    working: Path

    def location(self, opened: str) -> str:
        path = Path(os.path.normpath(Path.cwd() / opened))
        if Path(opened).is_absolute() or Path.cwd() != self.working:
            if path.is_relative_to(self.model):
                return str(path.relative_to(self.model))
            if not path.is_relative_to(self.working):
                return str(path)
        return f"./{path.relative_to(self.working, walk_up=True)}"

    def path(self, location: str) -> Path:
        return (self.working if location.startswith("./") else self.model) / location


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def read_source(path: str | Path) -> str:
    """As it is stored, without secrets."""
    return without_secrets(decode_source(Path(path).read_bytes()))


def without_secrets(source: str) -> str:
    """Blanks a store's password, and text that is assigned to a name such as `API_KEY`."""
    return _SECRET.sub(r"\1\2…\2", _URI.sub(lambda uri: hide_passwords(uri[0]), source))


def read_data(path: Path, known: DataFile | None = None) -> DataFile:
    status = path.stat()
    stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    if known and known.stamp == stamp:
        return known
    with path.open("rb") as file:
        return DataFile(hashlib.file_digest(file, "sha256").hexdigest()[:32], stamp)
