"""Times a large model on one thread and on several, by the clock."""

import argparse
import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from time import perf_counter

import nengo
import nengo_spa as spa
import numpy as np
from threadpoolctl import threadpool_limits

import hpes

STEPS = 200


def questions(dimensions: int = 256, channels: int = 2) -> nengo.Network:
    """Each channel binds two inputs into a memory, and unbinds a cue when a rule selects it."""
    vocabulary = spa.Vocabulary(dimensions, pointer_gen=np.random.RandomState(0))
    vocabulary.populate("RED; CIRCLE; ASK; WAIT")
    with spa.Network(seed=0) as network:
        goal, answer, *_ = states = [spa.State(vocabulary) for _ in range(2 + 5 * channels)]
        spa.sym.ASK >> goal
        results = []
        for channel in range(channels):
            colour, shape, pair, cue, result = states[2 + 5 * channel :][:5]
            memory = spa.State(vocabulary, feedback=1)
            spa.sym.RED >> colour
            spa.sym.CIRCLE >> shape
            spa.sym.RED >> cue
            colour * shape >> pair
            pair >> memory
            memory * ~cue >> result
            results.append(result)
        with spa.ActionSelection():
            spa.ifmax(spa.dot(goal, spa.sym.ASK), results[0] >> answer)
            spa.ifmax(spa.dot(goal, spa.sym.WAIT), spa.sym.WAIT >> answer)
        nengo.Probe(answer.output, synapse=0.03)
    return network


def ensemble() -> nengo.Network:
    """One ensemble as large as Spaun's largest, from which two functions are decoded."""
    with nengo.Network(seed=0) as network:
        population = nengo.Ensemble(10_000, 16)
        nengo.Connection(population, population, synapse=0.1)
        nengo.Connection(population, nengo.Node(size_in=16), function=np.square)
    return network


MODELS = {"spa": questions, "ensemble": ensemble}


def measure(model: str, threads: int | None) -> tuple[int, float, float, float]:
    """Neurons, seconds to build, milliseconds a step and peak megabytes. None stands for Nengo."""
    threadpool_limits(1)
    nengo.rc["decoder_cache"]["enabled"] = "False"
    simulator, options = (
        (hpes.Simulator, {"threads": threads}) if threads else (nengo.Simulator, {})
    )
    with simulator(questions(16, 1), progress_bar=False, **options) as sim:  # loads the kernels
        sim.step()
    network = MODELS[model]()
    started = perf_counter()
    with simulator(network, progress_bar=False, **options) as sim:
        build = perf_counter() - started
        sim.run_steps(STEPS // 2)
        started = perf_counter()
        sim.run_steps(STEPS)
        step = (perf_counter() - started) / STEPS
    unit = 1 if sys.platform == "darwin" else 1024
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    return network.n_neurons, build, step * 1e3, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", choices=MODELS, default="spa")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--turns", type=int, default=2, help="the best counts")
    parser.add_argument("--nengo", action="store_true", help="time Nengo too, once: minutes")
    arguments = parser.parse_args()
    turns: dict[int | None, list[tuple]] = {}
    for threads in [*arguments.threads * arguments.turns, *[None] * arguments.nengo]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            result = process.submit(measure, arguments.model, threads).result()
        turns.setdefault(threads, []).append(result)
    print("| Simulator | Neurons | Build, s | Step, ms | Memory, MB |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for threads, results in turns.items():
        neurons, build, step, memory = map(min, zip(*results, strict=True))
        name = f"hpes, threads={threads}" if threads else "Nengo"
        print(f"| {name} | {neurons:,} | {build:.1f} | {step:.2f} | {memory:,.0f} |")


if __name__ == "__main__":
    main()
