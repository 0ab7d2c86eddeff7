"""Where studies are kept: SQLite in a folder, or hyperopt's MongoTrials on a server."""

import os
import re
from pathlib import Path

from hpes.errors import UserError
from hpes.stores.base import Store
from hpes.stores.sqlite import SqliteStore
lazy from hpes.stores.mongo import MongoStore

STORE_VARIABLE = "HPES_STORE"
DEFAULT_FOLDER = "trials"

Location = str | os.PathLike[str] | None

# A mistyped URI must not become a folder, least of all one with a password in its name.
_LIKE_A_URI = re.compile(r"://|^mongo(db)?(\+\w+)?:|:.*@|^[\w.-]+:\d+(/|$)", re.IGNORECASE)


def open_store(location: Location = None) -> Store:
    """Opens a folder or a MongoDB URI; by default `$HPES_STORE`, or else `trials/`."""
    text = os.fspath(location or os.environ.get(STORE_VARIABLE) or DEFAULT_FOLDER)
    if _LIKE_A_URI.search(text):
        return MongoStore(text.strip())
    folder = Path(text).expanduser()
    if folder.exists() and not folder.is_dir():
        raise UserError(f"the store {text} is a file; give a folder or a MongoDB URI")
    return SqliteStore(folder)
