"""Keeps compiled kernels on disk as object code, and loads them.

Numba's own cache needs Numba, which takes half a second to start; it raises where it cannot write;
and two kinds of processor can write the same file in it.
"""

import hashlib
import os
import re
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
from llvmlite import binding

KERNELS = Path(__file__).parents[1]
DIGEST_BYTES = 32


class Processor(NamedTuple):
    name: str
    features: str

    @property
    def has_avx512(self) -> bool:
        """Then each of its 32 registers holds a whole vector."""
        return "+avx512f" in self.features


@cache
def processor() -> Processor:
    """What kernels are compiled for: this machine, unless Numba's variables say otherwise."""
    name = os.environ.get("NUMBA_CPU_NAME")
    features = "" if name == "generic" else binding.get_host_cpu_features().flatten()
    return Processor(
        name or binding.get_host_cpu_name(), os.environ.get("NUMBA_CPU_FEATURES", features)
    )


def target_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(*processor(), opt=3, reloc=relocation, jit=True)


@cache
def version(source: Path) -> str:
    """Differs whenever the machine code of the kernels in the file `source` could."""
    platform = llvmlite.__version__, binding.get_process_triple(), *processor()
    sources = b"".join(map(_text, sorted(_with_imports(source))))
    return hashlib.sha256(repr(platform).encode() + sources).hexdigest()[:16]


def _with_imports(source: Path) -> set[Path]:
    """A file, the compiler, and the files in its own folder or ours from which it imports."""
    found, unread = set(_sources(KERNELS / "jit")), {source}
    while unread:
        found.add(path := unread.pop())
        stems = {name.rpartition(b".")[2] for name in re.findall(rb"from (\S+) ", _text(path))}
        nearby = _sources(path.parent) + _sources(KERNELS)
        unread |= {each for each in nearby if os.fsencode(each.stem) in stems} - found
    return found


_text = cache(Path.read_bytes)


@cache
def _sources(folder: Path) -> list[Path]:
    return [*folder.glob("*.py")]


def folders() -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "hpes")]
    personal = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return [KERNELS / "__pycache__", Path(personal, "hpes")]


def names() -> set[str]:
    return {path.stem for folder in folders() for path in folder.glob("*.kernel")}


def read(name: str) -> bytes | None:
    for folder in folders():
        with suppress(OSError):
            content = (folder / f"{name}.kernel").read_bytes()
            digest, code = content[:DIGEST_BYTES], content[DIGEST_BYTES:]
            if hashlib.sha256(code).digest() == digest:
                return code
    return None


def write(name: str, code: bytes) -> None:
    """Uses the first folder that takes it. Without one, the next process compiles again."""
    for folder in folders():
        draft = folder / f"{uuid.uuid4().hex}.draft"
        with suppress(OSError):
            try:
                folder.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(hashlib.sha256(code).digest() + code)
                draft.replace(folder / f"{name}.kernel")
                return
            finally:
                draft.unlink(missing_ok=True)


def load(name: str, code: bytes) -> int:
    """The address of the function `name` in object code."""
    linker = _linker()
    linker.add_object_file(binding.ObjectFileRef.from_data(code))
    linker.finalize_object()
    return linker.get_function_address(name)


@cache
def _linker() -> Any:
    return binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
