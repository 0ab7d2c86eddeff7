"""Settings of the whole process, which neither a run nor a test may leave changed."""

import gc
import signal
from pathlib import Path

import nengo
import numpy as np
import pytest


def process_settings():
    return {
        "NumPy's errors": np.geterr(),
        "Nengo's rc": {name: dict(section) for name, section in nengo.rc.items()},
        "handlers": [
            signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        ],
        "collector": gc.isenabled(),
        "folder": Path.cwd(),
    }


@pytest.fixture(autouse=True)
def unchanged_process():
    """Or a later test would fail in this one's place, and only in some orders."""
    before = process_settings()
    yield
    assert process_settings() == before
