"""Installs, starts and stops a MongoDB server that only this machine can reach.

Usage: mongo.py install | start DATA PORT | stop DATA. It needs only the standard library.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

PREFIX = Path(__file__).resolve().parents[1] / ".tools" / "mongo"
POLL_SECONDS = 0.05


def find_mongod() -> str | None:
    return shutil.which("mongod") or shutil.which(PREFIX / "bin" / "mongod")


def install() -> str:
    for conda in filter(shutil.which, ("micromamba", "mamba", "conda")):
        if find_mongod():
            break
        print(f"Installing conda-forge's MongoDB into .tools/mongo with {conda}.", file=sys.stderr)
        shutil.rmtree(PREFIX, ignore_errors=True)  # what an earlier attempt left
        channel = ["--override-channels", "--channel", "conda-forge"]
        create = [conda, "create", "--yes", "--quiet", "--prefix", str(PREFIX), *channel]
        subprocess.run([*create, "mongodb"], stdout=sys.stderr)
    return find_mongod() or sys.exit(
        "There is no mongod on PATH, and no micromamba, mamba or conda that could install one. "
        "Install one of those, or MongoDB Community Server, and run this again."
    )


def running_server(data: Path) -> int | None:
    """Its process. The number in the file outlives a crash, but the lock on the file does not."""
    try:
        with (data / "mongod.lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return int((data / "mongod.lock").read_text() or 0) or None
    except FileNotFoundError:
        pass
    return None


def start(data: Path, port: str) -> None:
    log, port_file = data / "mongod.log", data / "port"
    if not running_server(data):
        data.mkdir(parents=True, exist_ok=True)
        port_file.write_text(port)
        address = ["--bind_ip", "127.0.0.1", "--port", port, "--nounixsocket"]
        with log.open("w") as output:
            server = subprocess.Popen(
                [install(), "--quiet", "--dbpath", str(data), *address],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C in a search must not stop the server too
            )
        while b"Waiting for connections" not in log.read_bytes():
            if server.poll() is not None:
                if b"Address already in use" in log.read_bytes():
                    sys.exit(f"Port {port} is in use. Choose another with MONGO_PORT=NUMBER.")
                sys.exit(f"MongoDB did not start; {log} says why.")
            time.sleep(POLL_SECONDS)
    elif port_file.read_text() != port:
        sys.exit(f"MongoDB is running already, with MONGO_PORT={port_file.read_text()}.")
    uri = f"mongodb://127.0.0.1:{port}/hpes"
    print(f"MongoDB is running. For other commands: export HPES_STORE={uri}", file=sys.stderr)


def stop(data: Path) -> None:
    if server := running_server(data):
        os.kill(server, signal.SIGTERM)
    while running_server(data):
        time.sleep(POLL_SECONDS)
    print(f"MongoDB {'has stopped' if server else 'is not running'}.", file=sys.stderr)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["install"]:
            install()
        case ["start", data, port]:
            start(Path(data).resolve(), port)
        case ["stop", data]:
            stop(Path(data))
        case _:
            sys.exit(__doc__)
