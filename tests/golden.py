"""Stores that releases wrote. Never regenerate them: a new format adds files of its own."""

import contextlib
import sqlite3
from pathlib import Path

import pymongo
from bson import json_util

GOLDEN = Path(__file__).parent / "stores" / "golden"


def restore(location, version):
    if "://" in str(location):
        dumps = json_util.loads((GOLDEN / f"format-{version}.json").read_text())
        with pymongo.MongoClient(location) as client:
            for name, dump in dumps.items():
                client.get_database()[name].insert_many(dump)
        return
    Path(location).mkdir()
    with contextlib.closing(sqlite3.connect(Path(location, "studies.sqlite"))) as database:
        if version == 1:
            database.execute("PRAGMA journal_mode = WAL")  # which a dump leaves out
        database.executescript((GOLDEN / f"format-{version}.sql").read_text())
