"""A new neuron type or rule takes one file, such as this one."""

import nengo
import numpy as np
from nengo.builder import Builder, Operator

import hpes
from hpes.engine.compiling.learning.rules import Update, lowers_rule
from hpes.engine.compiling.neurons import lowers_neurons
from hpes.engine.kernels import vectors
from hpes.engine.kernels.jit.kernel import In, Kernel, Out


class Squared(nengo.RectifiedLinear):
    def step(self, dt, J, output):
        output[...] = np.maximum(J, 0) ** 2


@Kernel
def square(output: Out, current: In, n: int) -> None:
    for j in range(n):
        output[j] = max(current[j], 0.0) ** 2


@lowers_neurons(Squared)
def lower_squared(context, op, current, output):
    context.emit(square, output, current, op.J.size)


class Hebb(nengo.learning_rules.LearningRuleType):
    modifies, probeable = "weights", ()


class SimHebb(Operator):
    def __init__(self, pre, post, delta):
        super().__init__()
        self.pre, self.post, self.delta = pre, post, delta
        self.sets, self.incs, self.reads, self.updates = [], [], [pre, post], [delta]

    def make_step(self, signals, dt, rng):
        return lambda: np.outer(1e-12 * signals[self.post], signals[self.pre], signals[self.delta])


@Builder.register(Hebb)
def build_hebb(model, _, rule):
    ends = rule.connection.pre_obj, rule.connection.post_obj
    model.add_op(SimHebb(*(model.sig[end]["out"] for end in ends), model.sig[rule]["delta"]))


@lowers_rule(SimHebb)
def lower_hebb(context, op):
    def add_drive(drive):
        rate, post = context.constant(1e-12), context.read(op.post)
        context.emit(vectors.add_scaled, drive, drive, rate, post, drive.size)

    return Update(op.pre, op.post, op.delta, add_drive)


def test_a_registered_neuron_type_and_rule_are_compiled():
    with nengo.Network(seed=0) as network:
        pre, post = nengo.Ensemble(21, 1, neuron_type=Squared()), nengo.Ensemble(19, 1)
        learned = nengo.Connection(
            pre.neurons, post.neurons, transform=np.zeros((19, 21)), learning_rule_type=Hebb()
        )
        probes = nengo.Probe(pre.neurons), nengo.Probe(learned, "weights")
    with nengo.Simulator(network, progress_bar=False) as reference:
        reference.run(0.06)
    with hpes.Simulator(network, progress_bar=False, dtype="float64") as sim:
        sim.run(0.06)
    assert sim.explain().python == ()
    for probe in probes:
        assert reference.data[probe].any()
        np.testing.assert_allclose(sim.data[probe], reference.data[probe], rtol=1e-9)
