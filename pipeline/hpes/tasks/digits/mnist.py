"""The MNIST digits of Yann LeCun and Corinna Cortes, as the standard IDX files."""

import gzip
import hashlib
import zlib
from functools import cache
from pathlib import Path
lazy from http.client import HTTPException
lazy from urllib.request import urlopen

import numpy as np
from numpy.typing import NDArray

from hpes.errors import UserError

MIRROR = "https://storage.googleapis.com/cvdf-datasets/mnist"

MD5 = {
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
}
"""Of the decompressed content, since copies differ in their gzip wrapper."""

MAX_BYTES = 50_000_000
"""More than the largest file holds."""

TIMEOUT = 60  # seconds


def load(folder: Path) -> list[NDArray[np.uint8]]:
    """The training images and labels, then the test images and labels."""
    return [_parse(_read(_locate(folder, name), name)) for name in MD5]


@cache
def verify(folder: Path) -> None:
    """Refuses a folder in which a file is missing, truncated or wrong, naming the file."""
    load(folder)


def download(folder: Path, mirror: str = MIRROR) -> None:
    """Fetches each file that `folder` lacks. A file takes its name only once it is verified."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in MD5:
        if found := _candidates(folder, name):
            _read(found[0], name)
            continue
        url, partial = f"{mirror.rstrip('/')}/{name}.gz", folder / f"{name}.part.gz"
        try:
            with urlopen(url, timeout=TIMEOUT) as response:
                partial.write_bytes(response.read(MAX_BYTES))
            _read(partial, name)
            partial.rename(folder / f"{name}.gz")
        except (OSError, HTTPException, ValueError) as error:
            raise UserError(f"could not download {url}: {error}") from None
        finally:
            partial.unlink(missing_ok=True)


def _candidates(folder: Path, name: str) -> list[Path]:
    # Some archivers unpack "train-images-idx3-ubyte.gz" as "train-images.idx3-ubyte".
    spellings = (f"{name}.gz", name, name.replace("-idx", ".idx"))
    return [folder / spelling for spelling in spellings if (folder / spelling).is_file()]


def _locate(folder: Path, name: str) -> Path:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name the one that holds MNIST's four files")
    if not (found := _candidates(folder, name)):
        raise UserError(f"{folder} holds neither {name} nor {name}.gz. `make mnist` downloads them")
    return found[0]


def _read(path: Path, name: str) -> bytes:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            content = file.read(MAX_BYTES)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path} cannot be read: {error}") from None
    if (digest := hashlib.md5(content, usedforsecurity=False).hexdigest()) != MD5[name]:
        raise UserError(
            f"{path} is truncated, or is not MNIST's {name}: its MD5 is {digest}, not {MD5[name]}"
        )
    return content


def _parse(content: bytes) -> NDArray[np.uint8]:
    """An IDX file is three bytes of type, the number of axes, their lengths, and the data."""
    axes = content[3]
    shape = np.frombuffer(content, ">u4", count=axes, offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * axes).reshape(shape)
