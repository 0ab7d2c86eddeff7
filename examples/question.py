"""Question answering with a learned binding in place of nengo-spa's.

The model hears two facts, each a filler bound to a role ("red" to "colour"), and adds them to a
memory. It is then given one role, unbinds it from the memory, and must name its filler.

    filler, role → bind → memory → unbind → answer
                            question ──┘

It needs nengo-spa. Run it with: hpes run examples/question.toml
"""

from functools import partial

import nengo
import nengo_spa as spa
import numpy as np

import hpes
from hpes import tasks

FACTS = 2
FILLERS = 8  # the possible answers, so a guess is right once in eight
SLOT_TIME = 0.2  # seconds
SLOTS = FACTS + 3  # one for each fact, one for the question, and two to forget
QUESTION_SLOT = FACTS
MEMORY_TAU = 0.1  # seconds
ALGEBRA = spa.algebras.HrrAlgebra()


class LearnedBind(nengo.Network):
    """Stands in for `spa.Bind`: two ensembles, and the weights that were learned between them."""

    def __init__(self, weights: hpes.LearnedWeights, unbind_right: bool = False) -> None:
        super().__init__()
        size = weights.post["dimensions"]
        with self:
            self.input_left = nengo.Node(size_in=size)
            self.input_right = nengo.Node(size_in=size)
            self.output = nengo.Node(size_in=size)
            pre, post = (
                nengo.Ensemble(end["n_neurons"], end["dimensions"], radius=end["radius"])
                for end in (weights.pre, weights.post)
            )
            weights.connect(pre, post)
            # To unbind is to bind with the inverse, which only reorders the dimensions.
            order = ALGEBRA.get_inversion_matrix(size) if unbind_right else 1
            nengo.Connection(self.input_left, pre[:size], synapse=None)
            nengo.Connection(self.input_right, pre[size:], transform=order, synapse=None)
            nengo.Connection(post, self.output, synapse=None)


def show(vectors: np.ndarray, first_slot: int) -> nengo.Node:
    """A node that shows each question's vectors in turn from `first_slot` on, and else zeros."""
    questions, shown, size = vectors.shape
    rows = np.zeros((questions, SLOTS, size))
    rows[:, first_slot : first_slot + shown] = vectors
    return nengo.Node(nengo.processes.PresentInput(rows.reshape(-1, size), SLOT_TIME))


def answer(make_bind, make_unbind, fillers, roles, asked, seed: int) -> np.ndarray:
    """The vector with which a spiking model answers each question."""
    questions, size = asked.shape
    with spa.Network(seed=seed) as model:
        bind, unbind = make_bind(), make_unbind(unbind_right=True)
        memory = spa.State(size, min(size, 16), feedback=1, feedback_synapse=MEMORY_TAU)
        nengo.Connection(show(fillers, 0), bind.input_left)
        nengo.Connection(show(roles, 0), bind.input_right)
        # This gain leaves the memory about as long as a unit vector once it holds every fact.
        gain = MEMORY_TAU / SLOT_TIME / np.sqrt(FACTS)
        nengo.Connection(bind.output, memory.input, transform=gain, synapse=MEMORY_TAU)
        nengo.Connection(memory.output, unbind.input_left)
        nengo.Connection(show(asked[:, None], QUESTION_SLOT), unbind.input_right)
        forget = show(np.ones((questions, 2, 1)), QUESTION_SLOT + 1)
        for ensemble in memory.all_ensembles:
            inhibition = np.full((ensemble.n_neurons, 1), -10)
            nengo.Connection(forget, ensemble.neurons, transform=inhibition, synapse=None)
        probe = nengo.Probe(unbind.output)

    with hpes.Simulator(model, progress_bar=False) as sim:
        sim.run(questions * SLOTS * SLOT_TIME)
    while_asked = sim.data[probe].reshape(questions, SLOTS, -1, size)[:, QUESTION_SLOT]
    _, settled = np.split(while_asked, 2, axis=1)
    return settled.mean(axis=1)


def answer_exactly(fillers, roles, asked) -> np.ndarray:
    """The same algebra without neurons. Unbinding is approximate, so even this makes mistakes."""
    memories = [
        sum(map(ALGEBRA.bind, *facts, strict=True)) for facts in zip(fillers, roles, strict=True)
    ]
    return np.array(list(map(ALGEBRA.bind, memories, map(ALGEBRA.invert, asked), strict=True)))


def objective(params: dict, seed: int) -> dict:
    """Learns to bind, and gives the share of questions that each model answers rightly."""
    count, size = params["questions"], params["dimensions"]
    learning = {key: value for key, value in params.items() if key != "questions"}
    weights = tasks.find("binding").objective.trial(learning, seed).train()

    # Every question has a new vocabulary, none of which was shown during learning.
    rng = np.random.default_rng(seed)
    vectors = rng.standard_normal((count, FACTS + FILLERS, size))
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    roles, choices = vectors[:, :FACTS], vectors[:, FACTS:]
    right = rng.integers(FACTS, size=count)
    questions = choices[:, :FACTS], roles, roles[range(count), right]

    learned, stock = partial(LearnedBind, weights), partial(spa.Bind, size)
    small = partial(stock, neurons_per_dimension=100)  # in 16 dimensions, as many as `learned`
    answers = {
        "exact": answer_exactly(*questions),
        "nengo_spa": answer(stock, stock, *questions, seed),
        "nengo_spa_small": answer(small, small, *questions, seed),
        "learned_bind": answer(learned, stock, *questions, seed),
        "learned_both": answer(learned, learned, *questions, seed),
    }
    accuracy = {
        name: np.mean(np.matvec(choices, given).argmax(axis=1) == right)
        for name, given in answers.items()
    }
    return accuracy | {
        f"{name}_difference": accuracy[name] - accuracy["nengo_spa"]
        for name in ("learned_bind", "learned_both")
    }
