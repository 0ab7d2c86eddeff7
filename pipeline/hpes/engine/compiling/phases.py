"""Divides a step into phases, whose tasks can run on several threads at once.

Every block is still written and read in the same order, so results do not depend on the threads.
"""

from collections import defaultdict
from itertools import groupby
from typing import Any

from hpes.engine.compiling.instructions import Block, Call, Instruction, Slice
from hpes.engine.compiling.optimizer import predecessors
from hpes.engine.kernels import matrices

type Task = list[Instruction]
type Phase = list[Task]

# Work is estimated as the bytes that calls touch. A core gets through about 50 kB in 1 µs.
SMALLEST_STEP = 1_000_000
SMALLEST_PHASE = 300_000
SMALLEST_TASK = 100_000
LONGEST_CHAIN = 1_000_000
TASKS_FOR_EACH_THREAD = 16
COLUMNS = 320
"""A wide product is split in multiples of this, which are whole tiles and panels."""


def plan(step: list[Instruction], threads: int, zeros: Block) -> list[Phase]:
    """A phase with one task runs on the calling thread, as all Python does."""
    if threads == 1:
        return [[step]]
    work = {each: _work(each, zeros) for each in step}
    if sum(work.values()) < SMALLEST_STEP:
        return [[step]]

    phases: list[Phase] = [[step[:1]]]
    for compiled, group in groupby(step[1:], key=lambda each: type(each) is Call):
        run = list(group)
        for chains in _levels(run, work, threads) if compiled else [[run]]:
            tasks = _balanced(chains, work, threads)
            if len(tasks) == 1 == len(phases[-1]):
                phases[-1][0] += tasks[0]
            else:
                phases.append(tasks)
    return phases


def _work(instruction: Instruction, zeros: Block) -> int:
    if type(instruction) is not Call:
        return 0
    blocks = {*instruction.reads, *instruction.writes} - {zeros}
    return sum([block.size * block.dtype.itemsize for block in blocks])


def _levels(calls: list[Any], work: dict[Any, int], threads: int) -> list[Phase]:
    """Chains of dependent calls, grouped so that each depends only on earlier groups."""
    levels: dict[int, Phase] = defaultdict(list)
    chains: list[Task] = []
    chain_of: list[int] = []
    level_of: list[int] = []  # by chain, as is the next
    room: list[int] = []
    for call, before in zip(calls, predecessors(calls), strict=True):
        earlier = {chain_of[index] for index in before}
        level = max([level_of[chain] for chain in earlier], default=-1)
        latest = [chain for chain in earlier if level_of[chain] == level]
        if len(latest) == 1 and work[call] <= room[latest[0]]:
            chain_of.append(latest[0])
            chains[latest[0]].append(call)
            room[latest[0]] -= work[call]
            continue
        parts = _split(call, threads) if work[call] > LONGEST_CHAIN else [call]
        work |= dict.fromkeys(parts, work[call] // len(parts))
        levels[level + 1] += [[part] for part in parts]
        chain_of.append(len(chains))
        chains.append(levels[level + 1][-1])
        level_of.append(level + 1)
        room.append(LONGEST_CHAIN - work[call] if len(parts) == 1 else -1)
    return [levels[level] for level in sorted(levels)]


def _split(call: Call, threads: int) -> list[Call]:
    """A product as several, each for some of its outputs."""
    kernel, arguments = call.kernel, call.arguments
    if kernel not in (matrices.matvec, matrices.matvec_float32, matrices.matvec_panels):
        return [call]
    is_paneled = kernel is matrices.matvec_panels
    # Each takes `y`, `base` and `matrix` first. Its own scratch follows `n`.
    y, base, matrix, at = *arguments[:3], 5 if is_paneled else 6
    n, column_size = arguments[at], arguments[4] if is_paneled else 1
    width = COLUMNS * -(-n // (COLUMNS * threads))
    parts = []
    for first in range(0, n, width):
        slices = Slice(y, first), Slice(base, first), Slice(matrix, first * column_size)
        own = [Block(each.size, dtype=each.dtype) for each in arguments[at + 1 : at + 2]]
        rest = *arguments[3:at], min(width, n - first), *own, *arguments[at + 2 :]
        parts.append(Call(kernel, (*slices, *rest), call.owner))
        # Together the parts overwrite `y`, so its old value need not be kept.
        parts[-1].reads, parts[-1].writes = call.reads, [y, *own]
    return parts


def _balanced(chains: Phase, work: dict[Any, int], threads: int) -> Phase:
    """Joins neighbouring chains into tasks of about equal work."""
    sizes = [sum([work[call] for call in chain]) for chain in chains]
    total = sum(sizes)
    share = max(total // (threads * TASKS_FOR_EACH_THREAD), SMALLEST_TASK)
    tasks: Phase = [[]]
    filled = 0
    for chain, size in zip(chains, sizes, strict=True):
        if filled and filled + size > share and total >= SMALLEST_PHASE:
            tasks.append([])
            filled = 0
        tasks[-1] += chain
        filled += size
    return tasks
