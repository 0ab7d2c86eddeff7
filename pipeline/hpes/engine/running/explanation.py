"""What `sim.explain()` says: which parts of a step run in Python, and what they cost."""

from dataclasses import dataclass

from hpes.engine.building import Origins
from hpes.engine.compiling.assembler import Table
from hpes.engine.running.program import PythonStage
from hpes.engine.running.runner import Runner


@dataclass(frozen=True)
class PythonPart:
    """One Python call in each step. `seconds` is its cost a step, or None before any step."""

    objects: tuple[object, ...]
    reason: str
    seconds: float | None


@dataclass(frozen=True, repr=False)
class Explanation:
    """Print it. `seconds` is the mean time of a whole step so far, or None before any step."""

    kernel_calls: int
    python: tuple[PythonPart, ...]
    seconds: float | None

    def __repr__(self) -> str:
        cost = "Run the simulator to see costs." if self.seconds is None else ""
        lines = [
            f"Compiled calls in a step: {self.kernel_calls}. Python calls: {len(self.python)}. "
            + (cost or f"A step takes {_microseconds(self.seconds)}.")
        ]
        for part in self.python:
            others = f" and {len(part.objects) - 1} more" if part.objects[1:] else ""
            lines.append(
                f"{_microseconds(part.seconds):>12}  {part.objects[0]}{others}: {part.reason}"
            )
        return "\n".join(lines)


def explain(runner: Runner, origins: Origins) -> Explanation:
    stages = runner.program.stages
    parts = [
        PythonPart(
            tuple(origins.owners.get(call.operator, call.operator) for call in stage.calls),
            stage.calls[0].reason,
            stage.seconds / stage.samples if stage.samples else None,
        )
        for stage in stages
        if isinstance(stage, PythonStage)
    ]
    return Explanation(
        kernel_calls=sum(len(stage.calls) for stage in stages if isinstance(stage, Table)),
        python=tuple(sorted(parts, key=lambda part: -(part.seconds or 0))),
        seconds=runner.seconds / runner.timed_steps if runner.timed_steps else None,
    )


def _microseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1e6:,.2f} µs"
