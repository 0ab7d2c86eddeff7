"""Against four tiny IDX files, whose digests stand in for MNIST's."""

import gzip
import hashlib
import struct
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest

from hpes import UserError, tasks
from hpes.tasks.digits import mnist

IMAGES = np.random.default_rng(0).integers(256, size=(5, 28, 28), dtype=np.uint8)
ARRAYS = dict(
    zip(mnist.MD5, [IMAGES[:3], IMAGES[0, 0, :3], IMAGES[3:], IMAGES[1, 0, :2]], strict=True)
)
LAST = "t10k-labels-idx1-ubyte"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "source"
    folder.mkdir()
    for name, array in ARRAYS.items():
        content = (
            struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()
        )
        (folder / f"{name}.gz").write_bytes(gzip.compress(content))
        monkeypatch.setitem(mnist.MD5, name, hashlib.md5(content).hexdigest())
    return folder


@pytest.fixture
def mirror(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def assert_loads(folder):
    for loaded, expected in zip(mnist.load(folder), ARRAYS.values(), strict=True):
        np.testing.assert_array_equal(loaded, expected)


@pytest.mark.parametrize("plain_name", [LAST, "t10k-labels.idx1-ubyte"])
def test_files_are_read_gzipped_or_not(folder, plain_name):
    packed = folder / f"{LAST}.gz"
    (folder / plain_name).write_bytes(gzip.decompress(packed.read_bytes()))
    packed.unlink()
    assert_loads(folder)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[:-12]),
        lambda path: path.write_bytes(b"<html>Not found</html>"),
        lambda path: path.write_bytes(gzip.compress(gzip.decompress(path.read_bytes())[:-1])),
        lambda path: path.write_bytes(path.with_name("train-labels-idx1-ubyte.gz").read_bytes()),
    ],
    ids=["missing", "cut archive", "no archive", "cut content", "another file"],
)
def test_a_damaged_file_is_refused_by_name_before_any_simulation(folder, damage):
    damage(folder / f"{LAST}.gz")
    with pytest.raises(UserError, match=f"{LAST}.gz"):
        tasks.find("digits").resolve({"mnist": str(folder)})


def test_a_download_fetches_only_what_is_missing(folder, mirror, tmp_path):
    mnist.download(tmp_path / "copy", mirror)
    (tmp_path / "copy" / f"{LAST}.gz").unlink()
    (folder / "train-images-idx3-ubyte.gz").unlink()
    mnist.download(tmp_path / "copy", mirror)
    assert_loads(tmp_path / "copy")


@pytest.mark.parametrize("served", [None, gzip.compress(b"other digits")], ids=["missing", "wrong"])
def test_a_failed_download_leaves_no_file_behind(folder, mirror, tmp_path, served):
    source = folder / f"{LAST}.gz"
    source.write_bytes(served) if served else source.unlink()
    with pytest.raises(UserError, match=f"could not download .*{LAST}"):
        mnist.download(tmp_path / "copy", mirror)
    assert not list((tmp_path / "copy").glob(f"{LAST}*"))
