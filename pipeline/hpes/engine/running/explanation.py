"""What `sim.explain()` says: where the time of the build and of a step goes."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from hpes.engine.building import Origins
from hpes.engine.kernels import loop
from hpes.engine.running.runner import Runner

KINDS = {
    "neurons": "neurons",
    "matrices": "encoders, decoders and weights",
    "filters": "synapses",
    "plasticity": "learning",
    "rules": "learning",
    "probes": "probes",
    "vectors": "copies and sums",
    "timing": "inputs",
}
"""What the kernels in each module do."""
OBJECTS_SHOWN = 5


@dataclass(frozen=True)
class PythonPart:
    """One Python call in each step. `seconds` is its cost a step, or None before any step."""

    objects: tuple[object, ...]
    reason: str
    seconds: float | None


@dataclass(frozen=True, repr=False)
class Explanation:
    """Print it. Times are in seconds, and those of `compiled` and `python` add up to `seconds`.

    Attributes:
        build: The time of each stage of making the simulator.
        seconds: The mean time of a step so far, or None before any step.
        kernel_calls: The number of compiled calls in a step.
        compiled: Their time, by kind of work.
        objects: Their time, by the object that they belong to. Merged copies belong to none.
        python: What runs in Python, the slowest first.
    """

    build: dict[str, float]
    seconds: float | None
    kernel_calls: int
    compiled: dict[str, float]
    objects: dict[object, float]
    python: tuple[PythonPart, ...]

    def __repr__(self) -> str:
        lines = [f"The build took {sum(self.build.values()) * 1e3:,.1f} ms."]
        lines += [f"{seconds * 1e3:12,.1f} ms  {stage}" for stage, seconds in self.build.items()]
        calls = f"Compiled calls: {self.kernel_calls:,}. Python calls: {len(self.python):,}."
        if self.seconds is None:
            lines.append(f"Run the simulator to see what a step costs. {calls}")
        else:
            lines.append(f"A step takes {self.seconds * 1e6:,.2f} µs. {calls}")
        lines += [_line(seconds, kind) for kind, seconds in self.compiled.items()]
        for part in self.python:
            others = f" and {len(part.objects) - 1} more" if part.objects[1:] else ""
            lines.append(_line(part.seconds, f"{part.objects[0]}{others}: {part.reason}"))
        if slowest := [*self.objects.items()][:OBJECTS_SHOWN]:
            lines += ["The slowest compiled objects:", *(_line(s, obj) for obj, s in slowest)]
        return "\n".join(lines)


def explain(runner: Runner, origins: Origins) -> Explanation:
    program, steps = runner.program, runner.control[loop.TOTAL_STEPS]
    # Only some steps time each call, which slows them. They give shares of the true total.
    in_loop, sampled = runner.control[loop.TOTAL_NS] / 1e9, runner.costs.sum()
    costs = (runner.costs * (in_loop / max(sampled, 1) / max(steps, 1))).tolist()
    owners = origins.owners | {recording: probe for probe, recording in program.recordings.items()}

    kinds: Any = Counter({"inputs": runner.seconds_ahead / max(steps, 1)})
    objects: Any = Counter()
    parts = []
    for index, (call, seconds) in enumerate(zip(program.table.calls, costs, strict=True)):
        row = program.python_rows.get(index)
        if row and not row.is_native:
            batch = tuple(owners.get(each.owner, each.owner) for each in row.calls)
            parts.append(PythonPart(batch, row.calls[0].reason, seconds if steps else None))
            continue
        module = call.kernel.body.__module__.removeprefix("hpes.engine.kernels.")
        kinds["Numba functions" if row else KINDS.get(module, call.kernel.name)] += seconds
        if (owner := (row or call).owner) is not None:
            objects[owners.get(owner, owner)] += seconds
    return Explanation(
        build=dict(Counter(origins.seconds | program.seconds).most_common()),
        seconds=(in_loop + runner.seconds_ahead) / steps if steps else None,
        kernel_calls=len(costs) - len(parts),
        compiled=dict(kinds.most_common()) if steps else {},
        objects=dict(objects.most_common()) if steps else {},
        python=tuple(sorted(parts, key=lambda part: -(part.seconds or 0))),
    )


def _line(seconds: float | None, what: object) -> str:
    return f"{'' if seconds is None else f'{seconds * 1e6:,.2f} µs':>15}  {what}"
