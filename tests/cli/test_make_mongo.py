import os
import shutil
import subprocess
import sys
from pathlib import Path

from servers import find_mongod, free_port

ROOT = Path(__file__).parents[2]


def make(*arguments):
    command = ["make", "-C", ROOT, f"PYTHON={sys.executable}", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_make_mongo_starts_a_server_whose_studies_outlast_it(lab):
    find_mongod()
    port, data = free_port(), f"MONGO_DATA={lab.folder / 'my data'}"
    uri = f"mongodb://127.0.0.1:{port}/hpes"
    try:
        assert uri in make("mongo", data, f"MONGO_PORT={port}").stderr
        assert make("mongo", data, f"MONGO_PORT={port}").returncode == 0
        rival = make("mongo", f"MONGO_DATA={lab.folder / 'other'}", f"MONGO_PORT={port}")
        assert rival.returncode and f"Port {port} is in use" in rival.stderr
        lab.search("--store", uri)
        assert "has stopped" in make("mongo-stop", data).stderr
        assert "not running" in make("mongo-stop", data).stderr
        make("mongo", data, f"MONGO_PORT={port}")
        assert lab.counts(store=uri) == {"done": 6}
    finally:
        make("mongo-stop", data)


def test_without_a_way_to_install_one_it_says_how_to_get_mongod(tmp_path):
    (tmp_path / "make").mkdir()
    script = shutil.copy(ROOT / "make" / "mongo.py", tmp_path / "make")
    bare = os.environ | {"PATH": str(tmp_path)}
    result = subprocess.run([sys.executable, script, "install"], env=bare, capture_output=True)
    assert result.returncode == 1 and b"MongoDB Community Server" in result.stderr
