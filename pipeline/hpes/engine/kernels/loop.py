"""The loop that walks a step's table of calls, alone or with a team of threads.

All progress is kept in `control`, by compiled code, so no interrupt of Python can leave it half
updated.
"""

from hpes.engine.kernels.jit import LANES
from hpes.engine.kernels.jit.kernel import In, InOut, Kernel, inline
lazy from hpes.engine.kernels.jit.native import (
    atomic_add,
    atomic_load,
    atomic_max,
    atomic_swap,
    call_kernel,
    integers_at,
    nanoseconds,
    preemptions,
    sched_yield,
    usleep,
)
lazy from hpes.engine.kernels.jit.simd import load, offset, splat, total

# The slots of `control`.
(
    LEFT,  # steps that the caller still wants
    READY,  # steps for which there are inputs, and room in the probes
    DONE,  # steps so far, as of which READY was counted
    STOP,  # set to return at the end of this step
    RUNNING,
    FAILED,  # a Python call has raised
    NEXT_ROW,  # where a step that was cut short goes on
    SYNC,  # a Python function to call around each Python call, or 0
    SLICE_NS,  # how long to run before returning
    TEAM_LENGTH,  # of the table for a team, or 0 to run alone
    UNTIMED,  # steps until the next one whose calls are timed
    TIMING_PERIOD,
    UNCHECKED,  # steps since the last search for divergence
    IS_SUSPECT,  # some value is not finite
    TOTAL_NS,
    TOTAL_STEPS,
) = range(CONTROL_SLOTS := 16)

STEPS_BETWEEN_CHECKS = 32
"""A search for divergence costs part of a step, so single steps are not each followed by one."""
LONGEST_TIMING_PERIOD = 4093  # a prime, so that it keeps in step with no model's rhythm
TEAM_TIMING_PERIOD = 101
LONG_TABLE = 128
"""From this many rows, a look at the clock costs nothing beside a step."""

# The slots of `team`, each on a cache line of its own. A ticket is a count, and then a phase.
TICKET, FINISHED, DISMISSED = range(0, TEAM_SLOTS := 3 * LANES, LANES)
PHASE_BITS = 20
SPIN_NS, YIELD_NS, SLEEP_MICROSECONDS = 20_000, 500_000, 50


@Kernel
def run(
    control: InOut,
    clock: In,
    rows: In,
    length: int,
    costs: InOut,
    team_rows: In,
    variables: In,
    n_variables: int,
) -> None:
    """Runs steps until one of the limits in `control` is reached."""
    control[RUNNING], control[FAILED] = 1, 0
    started, steps = nanoseconds(), 0
    while control[LEFT] > 0 and control[READY] > 0 and not control[STOP]:
        if clock[0] - (control[NEXT_ROW] > 0) != control[DONE]:  # the user has moved the clock
            control[READY] = 0
            break
        first, control[NEXT_ROW] = control[NEXT_ROW], 0
        is_timed = control[UNTIMED] <= 0 and not first
        if is_timed:
            _time_step(control, rows, length, costs)
        elif control[TEAM_LENGTH] and not first:
            _walk(control, team_rows, 0, control[TEAM_LENGTH])
        else:
            _walk(control, rows, first, length)
        if control[FAILED]:
            break
        steps += 1
        control[DONE] += 1
        control[LEFT] -= 1
        control[READY] -= 1
        control[UNTIMED] -= 1
        may_be_slow = is_timed or length >= LONG_TABLE or control[TEAM_LENGTH]
        if may_be_slow and nanoseconds() - started > control[SLICE_NS]:
            break

    control[UNCHECKED] += steps
    if control[UNCHECKED] >= (2 if steps > 1 else STEPS_BETWEEN_CHECKS):
        control[UNCHECKED], control[IS_SUSPECT] = 0, not _is_finite(variables, n_variables)
    control[TOTAL_NS] += nanoseconds() - started
    control[TOTAL_STEPS] += steps
    control[RUNNING] = 0


@inline
def _walk(control: In, rows: In, first: int, end: int) -> None:
    for row in range(first, end):
        call_kernel(rows[2 * row], rows[2 * row + 1])
        if control[FAILED]:
            return


@inline
def _time_step(control: InOut, rows: In, length: int, costs: InOut) -> None:
    """Adds each call's time to `costs[:length]`, for as many steps as this one stands for."""
    began = nanoseconds()
    weight, times, switches = max(control[TIMING_PERIOD], 1), offset(costs, length), preemptions()
    started = nanoseconds()
    before = nanoseconds()
    overhead = min(before - started, 100)
    for row in range(length):
        call_kernel(rows[2 * row], rows[2 * row + 1])
        after = nanoseconds()
        times[row], before = max(after - before - overhead, 1), after
        if control[FAILED]:
            return
    if preemptions() != switches and weight > 1:  # another program's turn would be multiplied
        weight = 0
    work = 0
    for row in range(length):
        costs[row] += weight * times[row]
        work += times[row]
    # Timing may take a thousandth of the run. The first steps are cold, so they count for little.
    period = min(1000 * max(nanoseconds() - began - work, 0) // work | 1, LONGEST_TIMING_PERIOD)
    period = max(period, TEAM_TIMING_PERIOD) if control[TEAM_LENGTH] else period
    control[UNTIMED] = control[TIMING_PERIOD] = min(period, 8 * control[TIMING_PERIOD] + 1)


@inline
def _is_finite(values: In, n: int) -> bool:
    zeros = splat(values, 0.0)
    for j in range(0, n, LANES):
        zeros = zeros + 0.0 * load(values, j)
    return total(zeros) == 0


@Kernel
def run_phase(team: InOut, plan: In, phase: int) -> None:
    """Offers a phase's tasks to the team, joins in, and waits only for tasks that have begun."""
    ticket = ((team[TICKET] >> PHASE_BITS) + 1) << PHASE_BITS | phase
    team[FINISHED] = 0
    atomic_swap(team, TICKET, ticket)
    _take_tasks(team, plan, ticket, 0.0)
    n_tasks, started = plan[2 * phase + 3], nanoseconds()
    while atomic_load(team, FINISHED) < n_tasks:
        _pause(started)


@Kernel
def assist(team: InOut, plan: In, start: float) -> None:
    """What each other thread does until it is dismissed."""
    seen, started = 0, nanoseconds()
    while not atomic_load(team, DISMISSED):
        ticket = atomic_load(team, TICKET)
        if ticket == seen:
            _pause(started)
        else:
            _take_tasks(team, plan, ticket, start)
            seen, started = ticket, nanoseconds()


@inline
def _take_tasks(team: InOut, plan: In, ticket: int, start: float) -> None:
    """Runs the tasks that nobody has claimed, beginning at the fraction `start` of them.

    So each thread tends to get the tasks whose memory is in its own cache. `plan` holds the
    addresses of the rows and of the tasks, and then each phase's first task and number of tasks.
    A task is the last ticket that claimed it, its first row and its end.
    """
    rows, tasks = integers_at(plan[0]), integers_at(plan[1])
    phase = ticket & ((1 << PHASE_BITS) - 1)
    first, count = plan[2 * phase + 2], plan[2 * phase + 3]
    finished = 0
    for k in range(count):
        task = offset(tasks, LANES * (first + (int(start * count) + k) % count))
        if atomic_load(task, 0) < ticket and atomic_max(task, 0, ticket) < ticket:
            for row in range(task[1], task[2]):
                call_kernel(rows[2 * row], rows[2 * row + 1])
            finished += 1
    if finished:
        atomic_add(team, FINISHED, finished)


@inline
def _pause(started: int) -> None:
    """Spins at first, and then leaves the core to whoever needs it."""
    waited = nanoseconds() - started
    if waited > YIELD_NS:
        usleep(SLEEP_MICROSECONDS)
    elif waited > SPIN_NS:
        sched_yield()
