"""hyperopt's own driver and workers, for `distributed.py`. It needs pymongo 3.

Usage: distributed_peer.py URI TRIALS WORKERS QUEUE POLL. Prints each trial's finishing time.
"""

import subprocess
import sys
import tempfile
from datetime import UTC
from pathlib import Path

import numpy as np
from hyperopt import Domain, FMinIter, hp, tpe
from hyperopt.mongoexp import MongoTrials

uri, count, workers, queue, poll = sys.argv[1:]
space = {name: hp.uniform(name, 0, 1) for name in "xyz"}
trials = MongoTrials(uri, exp_key="peer")
command = [
    Path(sys.executable).with_name("hyperopt-mongo-worker"),
    f"--mongo={uri.removeprefix('mongo://').removesuffix('/jobs')}",
    f"--poll-interval={poll}",
    "--no-subprocesses",
]
with tempfile.TemporaryDirectory() as folder:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    processes = [subprocess.Popen(command, cwd=folder, **quiet) for _ in range(int(workers))]
    try:
        # What `fmin` runs, but with its polling, once a second, made faster.
        FMinIter(
            tpe.suggest,
            Domain(lambda params: params["x"], space),
            trials,
            np.random.default_rng(0),
            max_queue_len=int(queue),
            poll_interval_secs=float(poll),
            max_evals=int(count),
            show_progressbar=False,
        ).exhaust()
    finally:
        for process in processes:
            process.kill()
            process.wait()
print(*(trial["refresh_time"].replace(tzinfo=UTC).timestamp() for trial in trials.trials))
