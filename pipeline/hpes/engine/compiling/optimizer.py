"""Makes a step shorter and kinder to the cache. No pass changes a result, even in its last bit."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import groupby

from nengo.builder.operator import SimPyFunc

from hpes.engine.compiling.instructions import Block, Call, Instruction, PythonCall, Scatter, Slice
from hpes.engine.kernels import vectors


def is_barrier(instruction: Instruction) -> bool:
    """A node with no input or output exists for its side effects, such as to change weights.

    Nothing is moved past it, so that it acts on the same step as in Nengo.
    """
    owner = instruction.owner if type(instruction) is PythonCall else None
    return isinstance(owner, SimPyFunc) and owner.x is None and owner.output is None


def carried_blocks(step: Iterable[Instruction]) -> set[Block]:
    """The blocks whose values from before a step are read during it."""
    written: set[Block] = set()
    carried = set()
    for instruction in step:
        for block in instruction.reads:
            if block not in written:
                carried.add(block)
        written.update(instruction.writes)
    return carried


def propagate_copies(step: list[Instruction], zeros: Block) -> None:
    """Reads each value from where it was first put, so that resets and copies fall out of use."""
    origin: dict[Block, Block] = {}
    copies: dict[Block, list[Block]] = defaultdict(list)
    copied = origin.keys()
    for index, instruction in enumerate(step):
        if is_barrier(instruction):
            origin.clear()
        elif type(instruction) is Scatter:
            source, target = instruction.reads
            instruction.reads[0] = origin.get(source, source)
            if origin.get(target) is zeros and instruction.targets == range(target.size):
                instruction.inc = False
                del instruction.reads[1]
        elif type(instruction) is Call and not copied.isdisjoint(instruction.reads):
            instruction = step[index] = _from_origins(instruction, origin, zeros)

        for block in instruction.writes:
            origin.pop(block, None)
            for stale in copies.pop(block, ()):
                origin.pop(stale, None)

        if type(instruction) is Call and instruction.kernel is vectors.copy:
            target, source, _ = instruction.arguments
            if type(target) is type(source) is Block:
                origin[target] = source
                copies[source].append(target)


def _from_origins(call: Call, origin: dict[Block, Block], zeros: Block) -> Call:
    kernel, arguments = call.kernel, list(call.arguments)
    for position in kernel.inputs:
        if type(argument := arguments[position]) is Slice:
            arguments[position] = Slice(origin.get(argument.block, argument.block), argument.start)
        else:
            arguments[position] = origin.get(argument, argument)
    if kernel is vectors.add and arguments[1] is zeros:
        kernel = vectors.copy
        del arguments[1]
    return Call(kernel, arguments, call.owner)


def drop_unread(step: list[Instruction], kept: set[Block]) -> list[Instruction]:
    """Removes the calls whose results nothing reads. `kept` blocks are read after each step."""
    wanted = kept | carried_blocks(step)
    needed = []
    for instruction in reversed(step):
        if type(instruction) is PythonCall or not wanted.isdisjoint(instruction.writes):
            wanted.difference_update(instruction.writes)
            wanted.update(instruction.reads)
            needed.append(instruction)
    return needed[::-1]


def predecessors(step: Iterable[Instruction]) -> list[set[int]]:
    """For each instruction, the indices of those that must run before it."""
    found = []
    writer: dict[Block, int] = {}
    readers: dict[Block, list[int]] = defaultdict(list)
    for index, instruction in enumerate(step):
        before = set()
        for block in instruction.reads:
            if block in writer:
                before.add(writer[block])
            readers[block].append(index)
        for block in instruction.writes:
            if block in writer:
                before.add(writer[block])
            before.update(readers.pop(block, ()))
            writer[block] = index
        before.discard(index)
        found.append(before)
    return found


def schedule(step: list[Instruction]) -> list[Instruction]:
    """Reorders a step, keeping its first call, and the order in which each block is used.

    Instructions that can later be merged into one are put side by side. The others go depth first,
    so that a value is used while it is still in the cache.
    """
    return [each for _, part in groupby(step, is_barrier) for each in _scheduled(list(part))]


def _scheduled(step: list[Instruction]) -> list[Instruction]:
    followers: list[list[int]] = [[] for _ in step]
    waiting = []
    for index, before in enumerate(predecessors(step)):
        waiting.append(len(before))
        for earlier in before:
            followers[earlier].append(index)

    # Unmergeable calls come first, so that the others gather while they wait.
    ready: dict[Hashable, list[int]] = defaultdict(list, {None: [], False: [], True: []})
    stacks = [ready[merge_key(instruction)] for instruction in step]
    for index in reversed(range(len(step))):
        if not waiting[index]:
            stacks[index].append(index)

    ordered: list[Instruction] = []
    while len(ordered) < len(step):
        stack = next(stack for stack in ready.values() if stack)
        while stack:
            ordered.append(step[index := stack.pop()])
            for later in reversed(followers[index]):
                waiting[later] -= 1
                if not waiting[later]:
                    stacks[later].append(later)
    return ordered


def merge_key(instruction: Instruction) -> Hashable:
    """Equal for instructions that are cheaper side by side; None for those that are not."""
    if isinstance(instruction, Call):
        return None
    if isinstance(instruction, Scatter):
        return bool(instruction.inc)
    return instruction.batch or PythonCall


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


def share_temporaries(tasks: list[list[Instruction]], lasting: set[Block]) -> dict[Block, Block]:
    """Maps each short-lived block to an earlier one that is done with, whose memory it can take.

    Tasks may run at the same time, so they share nothing with each other.
    """
    last_use: dict[Block, Instruction] = {}
    users: dict[Block, int] = defaultdict(int)
    for task in tasks:
        own = {block: each for each in task for block in each.reads + each.writes}
        last_use |= own
        for block in own:
            users[block] += 1

    aliases: dict[Block, Block] = {}
    for task in tasks:
        # By exact size, so that the padding stays zero.
        free: dict[Hashable, list[Block]] = defaultdict(list)
        for instruction in task:
            for block in instruction.writes:
                if not (block in aliases or block in lasting or block.address or users[block] > 1):
                    spare = free[block.size, block.dtype.char]
                    aliases[block] = spare.pop() if spare else block
            for block in instruction.reads + instruction.writes:
                if block in aliases and last_use.get(block) is instruction:
                    del last_use[block]
                    free[block.size, block.dtype.char].append(aliases[block])
    return aliases
