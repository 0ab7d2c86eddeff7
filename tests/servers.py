"""Real MongoDB servers for tests, and fixtures that give a test an empty store of each kind."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

import pymongo
import pytest
import trustme

from hpes.stores import open_store

PASSWORD = "p@ss:w/rd?#%[é] $ecret"
_INSTALLED = Path(__file__).parents[1] / ".tools" / "mongo" / "bin" / "mongod"


def find_mongod():
    if found := shutil.which("mongod") or shutil.which(_INSTALLED):
        return found
    if os.environ.get("HPES_REQUIRE_MONGOD") == "1":
        pytest.fail("HPES_REQUIRE_MONGOD is set, but there is no mongod")
    return pytest.skip("needs a mongod, which `make mongo-install` installs")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Mongod:
    def __init__(self, folder, *options, host="127.0.0.1"):
        self.host, self.port = host, free_port()
        self._log = folder / "mongod.log"
        self._command = [find_mongod(), "--dbpath", folder, "--bind_ip", host, "--nounixsocket"]
        self._command += ["--wiredTigerCacheSizeGB", "0.25", "--quiet", *options]
        self.start()

    def start(self):
        """Waits out a port that some client's connection happens to hold."""
        for _ in range(100):
            with self._log.open("w") as log:
                command = [*self._command, "--port", str(self.port)]
                self._process = subprocess.Popen(command, stdout=log, stderr=log)
            while self._process.poll() is None:
                if b"Waiting for connections" in self._log.read_bytes():
                    return
                time.sleep(0.05)
            if b"Address already in use" not in self._log.read_bytes():
                break
            time.sleep(1)
        pytest.fail(f"mongod did not start: see {self._log}")

    def close(self):
        """As a crash would."""
        self._process.kill()
        self._process.wait()

    def new_uri(self):
        return f"mongodb://{self.host}:{self.port}/{uuid4().hex}"


class SecureMongod(Mongod):
    """Requires TLS and a password."""

    def __init__(self, folder):
        authority, self.authority = trustme.CA(), folder / "ca.pem"
        authority.cert_pem.write_to_path(self.authority)
        key = folder / "server.pem"
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(key)
        tls = ["--tlsMode", "requireTLS", "--tlsCertificateKeyFile", key]
        tls += ["--tlsCAFile", self.authority, "--tlsAllowConnectionsWithoutCertificates"]
        super().__init__(folder, "--auth", *tls)
        with pymongo.MongoClient(self.host, self.port, tlsCAFile=str(self.authority)) as client:
            client.admin.command("createUser", "root", pwd=PASSWORD, roles=["root"])
        with pymongo.MongoClient(self.new_uri(user="root")) as client:
            for user, role in [("lab", "readWriteAnyDatabase"), ("guest", "readAnyDatabase")]:
                client.admin.command("createUser", user, pwd=PASSWORD, roles=[role])

    def new_uri(self, user="lab", password=PASSWORD):
        login = f"{user}:{quote(password, safe='')}@"
        options = f"?authSource=admin&tls=true&tlsCAFile={quote(str(self.authority))}"
        return super().new_uri().replace("://", f"://{login}") + options


@pytest.fixture(scope="session")
def mongod(tmp_path_factory):
    fail_points = "--setParameter=enableTestCommands=1"
    with contextlib.closing(Mongod(tmp_path_factory.mktemp("mongod"), fail_points)) as server:
        yield server


@pytest.fixture(scope="session")
def secure_mongod(tmp_path_factory):
    with contextlib.closing(SecureMongod(tmp_path_factory.mktemp("secure-mongod"))) as server:
        yield server


@pytest.fixture(params=["sqlite", "mongod"])
def location(request, tmp_path):
    """What `--store` takes."""
    if request.param == "sqlite":
        return str(tmp_path / "store")
    return request.getfixturevalue(request.param).new_uri()


@pytest.fixture
def store(location):
    with open_store(location) as opened:
        yield opened
