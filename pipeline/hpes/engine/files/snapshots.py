"""Everything that changes during a run, as named arrays.

A name is the path of the object that the state belongs to, a slash, and the part of that object.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from nengo.builder import Operator, Signal

from hpes.engine.building import Origins
from hpes.engine.compiling.instructions import Block
from hpes.engine.files.archives import Arrays
from hpes.engine.running.program import Program

UNOWNED = "model"


def owner_of(name: str) -> str:
    return name.partition("/")[0]


class Snapshots:
    """Takes and restores the state of the programs made from one model."""

    def __init__(self, operators: list[Operator], origins: Origins) -> None:
        self.origins = origins
        self.names: dict[Operator, str] = {}
        counts: Counter[str] = Counter()
        for op in operators:
            name = f"{origins.paths.get(origins.owners.get(op), UNOWNED)}/{type(op).__name__}"
            self.names[op] = f"{name}{counts[name]}"
            counts[name] += 1

    def take(self, program: Program) -> Arrays:
        arrays = {name: block.values for name, block in self._blocks(program)}
        for name, block in self._inputs(program):
            if not np.array_equal(block.values, np.ravel(block.initial)):
                arrays[name] = block.values
        edited = program.context.edited
        arrays |= {self._input_name(program, base): values for base, values in edited.items()}
        for name, generator in self._generators(program):
            _, key, *rest = generator.get_state()
            arrays[name] = np.array([*key, *rest], np.float64)
        arrays |= {f"{self.names[op]}.seed": np.array(s) for op, s in program.seeds.items()}
        for name, probe in self._probes(program):
            arrays[name] = program.recordings[probe].samples()
        return arrays

    def seeds(self, arrays: Arrays) -> dict[Operator, int]:
        """What each process started from. Some draw a whole signal then, so a program needs it."""
        saved = {op: arrays.get(f"{name}.seed") for op, name in self.names.items()}
        return {op: int(seed) for op, seed in saved.items() if seed is not None}

    def restore(self, program: Program, arrays: Arrays) -> list[str]:
        """Returns the names of the state that `arrays` lacks, which is left as it was."""
        missing, context = [], program.context
        for base in [base for base, users in context.users.items() if users]:
            if context.is_constant(base) and (name := self._input_name(program, base)) in arrays:
                context.edit(base, arrays[name])
        for name, block in self._blocks(program):
            if name in arrays and arrays[name].shape == block.values.shape:
                block.values[...] = arrays[name]
            else:
                missing.append(name)
        for name, block in self._inputs(program):
            if name in arrays:
                block.values[...] = arrays[name]
        for name, generator in self._generators(program):
            if name in arrays:
                *key, position, has_gauss, gauss = arrays[name]
                state = np.array(key, np.uint32), int(position), int(has_gauss), gauss
                generator.set_state(("MT19937", *state))
        for name, probe in self._probes(program):
            if name in arrays:
                program.recordings[probe].restore(arrays[name])
        return missing

    def _blocks(self, program: Program) -> Iterator[tuple[str, Block]]:
        context = program.context
        hidden = context.hidden_state.items()
        named = {b: f"{self.names[op]}.{part}" for (op, part), b in hidden if b.address}
        for op, name in self.names.items():
            for index, signal in enumerate(op.sets + op.incs + op.updates):
                if context.blocks.get(signal.base) in program.state_blocks:
                    named.setdefault(context.blocks[signal.base], f"{name}.{index}")
        return ((name, block) for block, name in named.items())

    def _inputs(self, program: Program) -> Iterator[tuple[str, Block]]:
        """Signals that only the user changes, such as a constant node's output."""
        for signal, block in program.settable().items():
            if not program.context.writers[signal]:
                yield self._input_name(program, signal), block

    def _input_name(self, program: Program, base: Signal) -> str:
        reader = program.context.users[base][0]
        return f"{self.names[reader]}.input{[read.base for read in reader.reads].index(base)}"

    def _generators(self, program: Program) -> Iterator[tuple[str, np.random.RandomState]]:
        yield f"{UNOWNED}/rng", program.rng
        for (op, part), generator in program.generators.items():
            if isinstance(generator, np.random.RandomState):  # a user's `get_rng` may give another
                yield f"{self.names[op]}.{part}", generator

    def _probes(self, program: Program) -> Iterator[tuple[str, object]]:
        for index, probe in enumerate(program.recordings):
            yield self.origins.paths.get(probe, f"probe {index}") + "/samples", probe
