"""Telling a user's own code, whose source counts, from libraries, whose versions count."""

import functools
import hashlib
import platform
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
lazy from importlib import metadata

_OURS = ("hpes", "hpes_analysis", "nengo")  # libraries even where they run from a checkout
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


@functools.cache
def is_library_file(file: str) -> bool:
    path = Path(file)
    if _PACKAGE_FOLDERS.intersection(path.parts) or path.is_relative_to(_STANDARD_LIBRARY):
        return True
    return any(_is_library_package(each) for each in (path, *path.parents[:-1]))


@functools.cache
def _is_library_package(path: Path) -> bool:
    """Such as one that `pip install --target` or a cluster's module has put in any folder."""
    if path.name in _OURS:
        return file_of(sys.modules.get(path.name)) == str(path / "__init__.py")
    return _has_installed_packages(path.parent) and path.stem in _installed_packages()


@functools.cache
def _has_installed_packages(folder: Path) -> bool:
    return any(folder.glob("*.dist-info"))


@functools.cache
def _installed_packages() -> set[str]:
    return set(metadata.packages_distributions())


def file_of(module: object) -> str | None:
    """Without `getattr`, which would load a library's lazy module."""
    namespace = object.__getattribute__(module, "__dict__") if is_module(module) else {}
    return file if isinstance(file := namespace.get("__file__"), str) else None


def is_module(value: object) -> bool:
    return issubclass(type(value), ModuleType)


def is_own(module: object) -> bool:
    """Whether it is a module of the user's, in Python."""
    file = file_of(module)
    return file is not None and file.endswith(".py") and not is_library_file(file)


def own_modules() -> dict[str, ModuleType]:
    """Those that are imported now, without the program itself."""
    main = sys.modules["__main__"]
    return {name: m for name, m in sys.modules.copy().items() if m is not main and is_own(m)}


def library_versions(modules: Iterable[str]) -> dict[str, str]:
    """Of the libraries among these imported modules, by the names that they are imported under."""
    packages = {name for name in modules if "." not in name} - sys.stdlib_module_names
    versions = {name: version_of(name) for name in sorted(packages) if not name.startswith("_")}
    return {name: version for name, version in versions.items() if version}


def version_of(name: str) -> str | None:
    """Of a library, whether or not it has been imported."""
    if name == "hpes":
        return f"{package_versions()[name]}+{simulation_digest()}"
    if (module := sys.modules.get(name)) is not None:
        if not ((file := file_of(module)) and is_library_file(file)):
            return None
        if isinstance(version := vars(module).get("__version__"), str):
            return version
    return next((each.version for each in metadata.distributions(name=name)), None)


@functools.cache
def package_versions() -> dict[str, str]:
    packages = ("hpes", "nengo", "numba", "numpy", "scipy", "hyperopt")
    return {"python": platform.python_version()} | {p: metadata.version(p) for p in packages}


def shared_code() -> dict[str, str]:
    """What two machines must share, beyond the user's own files, to give the same results."""
    code = {name: package_versions()[name] for name in ("hpes", "nengo")}
    return code | {"the source of the tasks and the engine": simulation_digest()}


@functools.cache
def simulation_digest() -> str:
    """Of the code behind the built-in tasks, for telling one checkout from another."""
    package = Path(__file__).parents[1]
    files = [package / "rule.py", *package.glob("engine/**/*.py"), *package.glob("tasks/**/*.py")]
    source = "".join(file.read_text(encoding="utf-8") for file in sorted(files))
    return hashlib.sha256(source.encode()).hexdigest()[:12]
