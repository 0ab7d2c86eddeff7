"""hPES, the homeostatic Prescribed Error Sensitivity rule, as a Nengo learning rule."""

from collections.abc import Callable
from typing import Any

import nengo
import numpy as np
from nengo.builder import Builder, Model, Operator, Signal
from nengo.builder.connection import slice_signal
from nengo.builder.learning_rules import build_or_passthrough, get_post_ens
from nengo.builder.operator import DotInc, Reset
from nengo.connection import LearningRule
from nengo.dists import DistOrArrayParam, Distribution, Uniform, get_samples
from nengo.ensemble import Neurons
from nengo.exceptions import BuildError, ValidationError
from nengo.learning_rules import LearningRuleType
from nengo.params import NdarrayParam, NumberParam, Parameter
from nengo.synapses import Lowpass, Synapse, SynapseParam
from numpy.typing import ArrayLike

# The paper leaves these out, but its learning rates mean nothing without them.
RATE_SCALE = 1e-6
UNSUPERVISED_SCALE = 2e-8
PAPER_DT = 0.001  # s
MEDIAN_GAIN = 17.0  # of the paper's neurons

_TRACE_SYNAPSE = Lowpass(0.005)
_THETA_INITIAL = Uniform(50, 150)  # Hz per unit of gain


class _FiniteParam(NumberParam):
    def coerce(self, instance: Any, number: Any) -> Any:
        if isinstance(number, float) and not np.isfinite(number):
            raise ValidationError(f"Must be finite (got {number})", attr=self.name, obj=instance)
        return super().coerce(instance, number)


class _ScalarNodeParam(Parameter):
    def coerce(self, instance: Any, node: Any) -> Any:
        if node is not None and not (isinstance(node, nengo.Node) and node.size_out == 1):
            raise ValidationError(
                f"Must be a Node with one output (got {node!r}). To use another signal, connect it "
                "to a nengo.Node(size_in=1)",
                attr=self.name,
                obj=instance,
            )
        return super().coerce(instance, node)


class _MaskParam(NdarrayParam):
    def coerce(self, instance: Any, mask: Any) -> Any:
        if mask is not None and not np.isin(mask, (0, 1)).all():
            message = "Must be a dense array of true and false, such as `weights != 0`"
            raise ValidationError(message, attr=self.name, obj=instance)
        return super().coerce(instance, None if mask is None else np.array(mask, bool))


class HPES(LearningRuleType):
    """Simultaneous supervised and unsupervised learning (Bekolay, Kolbeck & Eliasmith, 2013).

    On each 1 ms step, for presynaptic neuron i and postsynaptic neuron j::

        Δw_ji = m κ α_j 1e-6 a_i [ −S e_j·E + (1 − S) 2e-8 a_j (a_j − θ_j) ]
        θ_j  += (1 − exp(−dt / τ_θ)) (a_j − θ_j)                    unless m = 0

    `a` is filtered activity in Hz, α the gain, `e` the unit encoder and `m` the modulation. `w`
    does not include the gain; on a `weights=True` connection, whose weights do, the change is
    multiplied by α_j to mean the same. Connect the error `E`, actual − target as for `nengo.PES`,
    to `connection.learning_rule`.

    Args:
        learning_rate: κ, in the paper's units. With S = 1, on a connection between neurons, the
            rule is `nengo.PES(1e-3 * κ * n_pre * radius)`.
        supervision_ratio: S, from 0 (spiking BCM) to 1 (PES).
        modulation: A node whose one output is `m`: 1 is normal, other values scale κ, and 0
            freezes the weights and θ.
        theta_tau: τ_θ, in seconds.
        theta_initial: θ_j starts at α_j times this, in Hz.
        gain_exponent: The factor α_j becomes 17 (α_j / 17) to this power: 1 is the paper's rule,
            and 0 has all neurons learn alike. The median gain is 17, so κ keeps its meaning.
        pre_synapse: The filter that makes a_i.
        post_synapse: The filter that makes a_j.
        mask: Which synapses learn: true or false for each weight, with a row for each
            postsynaptic neuron. The others keep their initial weight, so absent ones stay absent.

    Example:
        >>> with nengo.Network():
        ...     pre, post = nengo.Ensemble(50, 1), nengo.Ensemble(40, 1)
        ...     learned = nengo.Connection(
        ...         pre.neurons,
        ...         post.neurons,
        ...         transform=np.zeros((40, 50)),
        ...         learning_rule_type=hpes.HPES(1e-3, supervision_ratio=0.8),
        ...     )
        ...     nengo.Connection(post, learned.learning_rule)  # the error: actual − target
        ...     nengo.Connection(nengo.Node(0.5), learned.learning_rule, transform=-1)
    """

    modifies = "weights"
    probeable = ("theta", "error", "pre_filtered", "post_filtered", "delta")

    learning_rate: Any = _FiniteParam("learning_rate", low=0, readonly=True)
    supervision_ratio: Any = _FiniteParam("supervision_ratio", low=0, high=1, readonly=True)
    modulation: Any = _ScalarNodeParam("modulation", optional=True, readonly=True)
    theta_tau: Any = _FiniteParam("theta_tau", low=0, low_open=True, readonly=True)
    theta_initial = DistOrArrayParam("theta_initial", sample_shape=("*",), readonly=True)
    gain_exponent: Any = _FiniteParam("gain_exponent", readonly=True)
    pre_synapse = SynapseParam("pre_synapse", readonly=True)
    post_synapse = SynapseParam("post_synapse", readonly=True)
    mask: Any = _MaskParam("mask", shape=("*", "*"), dtype=bool, optional=True, readonly=True)

    def __init__(
        self,
        learning_rate: float = 1e-3,
        supervision_ratio: float = 0.8,
        *,
        modulation: nengo.Node | None = None,
        theta_tau: float = 20.0,
        theta_initial: Distribution | ArrayLike = _THETA_INITIAL,
        gain_exponent: float = 1.0,
        pre_synapse: Synapse | float | None = _TRACE_SYNAPSE,
        post_synapse: Synapse | float | None = _TRACE_SYNAPSE,
        mask: ArrayLike | None = None,
    ) -> None:
        super().__init__(learning_rate, size_in="post_state")
        self.supervision_ratio = supervision_ratio
        self.modulation = modulation
        self.theta_tau = theta_tau
        self.theta_initial = theta_initial
        self.gain_exponent = gain_exponent
        self.pre_synapse = pre_synapse
        self.post_synapse = post_synapse
        self.mask = mask


class SimHPES(Operator):
    """One step of hPES, with every constant factor gathered into two rates per neuron."""

    def __init__(
        self,
        pre: Signal,
        post: Signal,
        local_error: Signal,
        modulation: Signal,
        delta: Signal,
        theta: Signal,
        supervised_rate: np.ndarray,
        unsupervised_rate: np.ndarray,
        theta_rate: float,
        mask: np.ndarray | None,
    ) -> None:
        super().__init__()
        self.pre, self.post, self.local_error = pre, post, local_error
        self.modulation, self.delta, self.theta = modulation, delta, theta
        self.supervised_rate = supervised_rate
        self.unsupervised_rate = unsupervised_rate
        self.theta_rate = theta_rate
        self.mask = mask
        self.sets: list[Signal] = []
        self.incs: list[Signal] = []
        self.reads = [pre, post, local_error, modulation]
        self.updates = [delta, theta]

    def make_step(self, signals: Any, dt: float, rng: Any) -> Callable[[], None]:
        pre, post, local_error, modulation = (signals[signal] for signal in self.reads)
        delta, theta = (signals[signal] for signal in self.updates)

        def step_hpes() -> None:
            m = modulation.item()
            supervised = self.supervised_rate * local_error
            unsupervised = self.unsupervised_rate * post * (post - theta)
            np.outer(m * (supervised + unsupervised), pre, out=delta)
            if self.mask is not None:
                delta[...] *= self.mask
            if m != 0:
                theta[...] += self.theta_rate * (post - theta)

        return step_hpes


@Builder.register(HPES)
def build_hpes(model: Model, hpes: HPES, rule: LearningRule) -> None:
    conn = rule.connection
    post = get_post_ens(conn)
    if isinstance(post.neuron_type, nengo.Direct):
        raise BuildError(f"HPES on {conn} needs neurons, and {post} is in Direct mode")
    between_neurons = isinstance(conn.post_obj, Neurons)
    if not isinstance(conn.post_slice, slice):
        raise BuildError(f"HPES on {conn} takes a slice of {post}, not a list of indices")
    if hpes.mask is not None and hpes.mask.shape != (shape := model.sig[rule]["delta"].shape):
        raise BuildError(
            f"The mask of HPES on {conn} has shape {hpes.mask.shape}, and the weights have "
            f"{shape}: a row for each postsynaptic neuron"
        )
    everything = slice(None)
    neurons, dimensions = (
        (conn.post_slice, everything) if between_neurons else (everything, conn.post_slice)
    )
    gain = model.params[post].gain[neurons]

    pre_spikes = model.sig[conn.pre_obj]["out"]
    if isinstance(conn.pre_obj, Neurons):
        pre_spikes = slice_signal(model, pre_spikes, conn.pre_slice)
    post_spikes = slice_signal(model, model.sig[post.neurons]["out"], neurons)
    pre_filtered = build_or_passthrough(model, hpes.pre_synapse, pre_spikes)
    post_filtered = build_or_passthrough(model, hpes.post_synapse, post_spikes)

    # Nengo's encoders are scaled, so this is α_j e_j·E / radius.
    error = Signal(shape=rule.size_in, name="HPES:error")
    local_error = Signal(shape=gain.size, name="HPES:local_error")
    model.add_op(Reset(error))
    model.add_op(Reset(local_error))
    model.add_op(DotInc(model.sig[post]["encoders"][neurons, dimensions], error, local_error))

    # The connection's own seed drew its weights; θ must not repeat those draws.
    rng = np.random.RandomState([model.seeds[conn], 1])
    theta = Signal(gain * get_samples(hpes.theta_initial, gain.size, rng=rng), name="HPES:theta")

    power = hpes.gain_exponent
    rate = hpes.learning_rate * MEDIAN_GAIN ** (1 - power) * gain**power
    rate = rate * RATE_SCALE * model.dt / PAPER_DT
    if not between_neurons:
        rate = rate * gain
    model.add_op(
        SimHPES(
            pre_filtered,
            post_filtered,
            local_error,
            _modulation_signal(model, hpes),
            model.sig[rule]["delta"],
            theta,
            supervised_rate=-rate * hpes.supervision_ratio * post.radius / gain,
            unsupervised_rate=rate * (1 - hpes.supervision_ratio) * UNSUPERVISED_SCALE,
            theta_rate=-np.expm1(-model.dt / hpes.theta_tau),
            mask=hpes.mask,
        )
    )
    model.sig[rule].update(
        {"in": error},
        error=error,
        theta=theta,
        pre_filtered=pre_filtered,
        post_filtered=post_filtered,
    )


def _modulation_signal(model: Model, hpes: HPES) -> Signal:
    if hpes.modulation is None:
        return model.sig["common"][1]
    if hpes.modulation not in model.sig:
        raise BuildError(
            f"The modulation of HPES, {hpes.modulation}, must be in the network that holds the "
            "learned connection, or in one around or inside it"
        )
    return model.sig[hpes.modulation]["out"]
