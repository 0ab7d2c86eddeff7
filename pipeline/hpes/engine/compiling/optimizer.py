"""Makes a step shorter and kinder to the cache. No pass changes a result, even in its last bit."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from hpes.engine.compiling.instructions import Block, Call, Instruction, PythonCall, Slice, padded
from hpes.engine.kernels import vectors
from hpes.engine.kernels.jit.kernel import In, Out

SCATTERS = (vectors.scatter, vectors.scatter_add)


def carried_blocks(step: Iterable[Instruction]) -> set[Block]:
    """The blocks whose values from before a step are read during it."""
    seen: set[Block] = set()
    carried = set()
    for instruction in step:
        for block, role in instruction.accesses():
            if role is not Out and block not in seen:
                carried.add(block)
            seen.add(block)
    return carried


def propagate_copies(step: list[Instruction], zeros: Block) -> None:
    """Reads each value from where it was first put, so that resets and copies fall out of use."""
    origin: dict[Block, Block] = {}
    copies: dict[Block, list[Block]] = defaultdict(list)
    for instruction in step:
        if isinstance(instruction, Call):
            arguments = instruction.arguments
            for position, role in enumerate(instruction.kernel.roles):
                if role is not In:
                    continue
                if type(argument := arguments[position]) is Slice:
                    block = origin.get(argument.block, argument.block)
                    arguments[position] = Slice(block, argument.start)
                else:
                    arguments[position] = origin.get(argument, argument)
            if instruction.kernel is vectors.add and arguments[1] is zeros:
                instruction.kernel = vectors.copy
                del arguments[1]

        for block, role in instruction.accesses():
            if role is not In:
                origin.pop(block, None)
                for stale in copies.pop(block, ()):
                    origin.pop(stale, None)

        if isinstance(instruction, Call) and instruction.kernel is vectors.copy:
            target, source, _ = instruction.arguments
            if type(target) is type(source) is Block:
                origin[target] = source
                copies[source].append(target)


def drop_unread(step: list[Instruction], kept: set[Block]) -> list[Instruction]:
    """Removes the calls whose results nothing reads. `kept` blocks are read after each step."""
    wanted = kept | carried_blocks(step)
    needed = []
    for instruction in reversed(step):
        accesses = list(instruction.accesses())
        writes = [block for block, role in accesses if role is not In]
        if isinstance(instruction, Call) and wanted.isdisjoint(writes):
            continue
        wanted.difference_update(block for block, role in accesses if role is Out)
        wanted.update(block for block, role in accesses if role is not Out)
        needed.append(instruction)
    return needed[::-1]


def schedule(step: list[Instruction]) -> list[Instruction]:
    """Reorders a step, keeping the order in which each block is written and read.

    Instructions that can later be merged into one are put side by side. The others go depth first,
    so that a value is used while it is still in the cache.
    """
    followers = _followers(step)
    waiting = dict.fromkeys(step, 0)
    for after in followers.values():
        for instruction in after:
            waiting[instruction] += 1

    # Unmergeable calls come first, so that the others gather while they wait.
    ready: dict[Hashable, list[Instruction]] = defaultdict(list, {k: [] for k in (None, *SCATTERS)})
    for instruction in reversed(step):
        if not waiting[instruction]:
            ready[merge_key(instruction)].append(instruction)

    ordered: list[Instruction] = []
    while len(ordered) < len(step):
        stack = next(stack for stack in ready.values() if stack)
        while stack:
            ordered.append(stack.pop())
            for instruction in reversed(followers[ordered[-1]]):
                waiting[instruction] -= 1
                if not waiting[instruction]:
                    ready[merge_key(instruction)].append(instruction)
    return ordered


def merge_key(instruction: Instruction) -> Hashable:
    """Equal for instructions that are cheaper side by side; None for those that are not."""
    if isinstance(instruction, PythonCall):
        return instruction.batch or PythonCall
    return instruction.kernel if instruction.kernel in SCATTERS else None


def batches(calls: Iterable[PythonCall]) -> list[list[PythonCall]]:
    """Groups consecutive calls of one batch, as long as none reads what another writes."""
    groups: list[list[PythonCall]] = []
    written: set[Block] = set()
    for call in calls:
        joins = groups and call.batch is not None and call.batch == groups[-1][0].batch
        if not (joins and written.isdisjoint(call.reads)):
            groups.append([])
            written.clear()
        groups[-1].append(call)
        written.update(call.writes)
    return groups


def _followers(step: list[Instruction]) -> dict[Instruction, list[Instruction]]:
    followers: dict[Instruction, list[Instruction]] = {instruction: [] for instruction in step}
    writer: dict[Block, Instruction] = {}
    readers: dict[Block, list[Instruction]] = defaultdict(list)
    for instruction in step:
        before = set()
        for block, role in instruction.accesses():
            if block in writer:
                before.add(writer[block])
            if role is In:
                readers[block].append(instruction)
            else:
                before.update(readers.pop(block, ()))
                writer[block] = instruction
        for earlier in before - {instruction}:
            followers[earlier].append(instruction)
    return followers


def share_temporaries(step: list[Instruction], kept: set[Block]) -> dict[Block, Block]:
    """Maps each short-lived block to an earlier one that is done with, whose memory it can take."""
    lasting = kept | carried_blocks(step)
    last_use = {block: each for each in step for block, _ in each.accesses()}
    free: dict[int, list[Block]] = defaultdict(list)
    aliases: dict[Block, Block] = {}
    for instruction in step:
        blocks = [
            block
            for block, _ in instruction.accesses()
            if block.data is None and block not in lasting
        ]
        for block in blocks:
            if block not in aliases:
                spare = free[padded(block.size)]
                aliases[block] = spare.pop() if spare else block
        for block in dict.fromkeys(blocks):
            if last_use[block] is instruction:
                free[padded(block.size)].append(aliases[block])
    return aliases
