"""One call of an objective, and what is asked for and answered."""

import time
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from hpes.attachments import attach, collecting, pack
from hpes.errors import UserError
from hpes.provenance.inputs import Inputs
from hpes.provenance.libraries import package_versions
from hpes.record import Run
from hpes.samplers.pruning import Pruner, TrialPruned
from hpes.task import Params, Task, progress_listener
from hpes.workers.measures import BadResult, clean_loss, clean_measures

MAX_REASON_LENGTH = 500
MAX_REPORTS = 100_000


@dataclass(frozen=True)
class Request:
    task: str
    params: Params
    seed: int
    required: Mapping[str, str] = field(default_factory=dict)
    """The measures that the run must give, each with the config's key that names it."""
    replay: bool = False
    attaching: bool = False
    limits: Sequence[float | None] = ()
    timeout: float | None = None


@dataclass(frozen=True)
class Reply:
    run: Run | None
    """None if its process died."""
    attachment: bytes | None = None
    inputs: Inputs = field(default_factory=Inputs)
    """What the run loaded and read, beyond what its model had."""
    crash: str | None = None
    """How the process died, if it did."""
    own_doing: bool = False
    """Whether it exited or crashed, as opposed to being killed from outside."""
    log: str = ""


def evaluate(task: Task, request: Request) -> tuple[Run, bytes | None]:
    """The run, however it ended, and what it attached."""
    start, cpu_start = time.perf_counter(), time.process_time()
    run, attachment = Run(request.seed, "done"), None
    pruner = Pruner(request.limits)

    def report(loss: float) -> None:
        if len(pruner.progress) >= MAX_REPORTS:
            raise BadResult(f"the objective reported its progress over {MAX_REPORTS:,} times")
        pruner.report(clean_loss(loss))

    listening = progress_listener.set(report)
    try:
        params = task.resolve(request.params)
        task.check_machine(params)
        with collecting(request.attaching) as files:
            if request.replay and task.replay:
                for name, value in task.replay(params, request.seed).items():
                    attach(name, value)
            else:
                result = task.objective(params, request.seed)
                run = replace(run, measures=clean_measures(result, request.required))
        attachment = pack(files) if files else None
    except TrialPruned as verdict:
        run = replace(run, state="stopped", reason=str(verdict))
    except (Exception, SystemExit) as error:
        if not isinstance(error, BadResult):
            below_here = error.__traceback__ and error.__traceback__.tb_next
            traceback.print_exception(type(error), error, below_here)
        run = replace(run, state="failed", reason=_reason(error))
    finally:
        progress_listener.reset(listening)
    run = replace(
        run,
        seconds=time.perf_counter() - start,
        cpu_seconds=time.process_time() - cpu_start,
        finished=time.time(),
        versions=package_versions(),
        progress=pruner.progress,
    )
    return run, attachment


def _reason(error: BaseException) -> str:
    if isinstance(error, BadResult | UserError):
        text = str(error)
    elif isinstance(error, SystemExit):
        text = f"the objective called sys.exit({error.code!r})"
    else:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return " ".join(text.split())[:MAX_REASON_LENGTH].encode(errors="replace").decode()
