"""Networks drawn at random from most of what Nengo can express."""

import nengo
import numpy as np
from nengo import processes

import hpes


class LoudLIF(nengo.LIF):
    """Has no kernel."""

    def step(self, dt, J, output, **state):
        super().step(dt, J, output, **state)
        output *= 1.1


NEURON_TYPES = [
    nengo.LIF(),
    nengo.LIF(),
    nengo.LIF(tau_rc=0.05, tau_ref=0.0005, min_voltage=-1, amplitude=0.5),
    nengo.AdaptiveLIF(),
    nengo.LIFRate(),
    nengo.AdaptiveLIFRate(),
    nengo.RectifiedLinear(),
    nengo.SpikingRectifiedLinear(),
    nengo.RegularSpiking(nengo.LIFRate()),
    nengo.PoissonSpiking(nengo.LIFRate()),
    nengo.StochasticSpiking(nengo.Tanh(0.002)),
    nengo.Sigmoid(),
    nengo.Izhikevich(),
    LoudLIF(),
    nengo.Direct(),
]
SYNAPSES = [
    nengo.Lowpass(0.005),
    nengo.Lowpass(0.05),
    nengo.Lowpass(0),
    nengo.Alpha(0.003),
    nengo.LinearFilter([0.002, 1], [0.01, 1]),
    nengo.LinearFilter([1], [1e-7, 7e-5, 0.015, 1]),
    nengo.LinearFilter([0.3, 0.2], [1, -0.5], analog=False),
    nengo.Triangle(0.004),
]


class RandomNetwork:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.learned = []
        with nengo.Network(seed=seed) as self.network:
            inputs = [self.input() for _ in range(self.size(3))]
            inner = [self.ensemble() for _ in range(1 + self.size(3))]
            inner += [self.relay() for _ in range(self.size(3) - 1)]
            for post in inner:
                self.connect(self.pick(inputs), post, self.pick([None, *SYNAPSES]))
            for _ in range(2 * len(inner)):
                i, j = self.rng.integers(len(inner), size=2)
                direct = i < j and self.chance(0.3)
                self.connect(inner[i], inner[j], None if direct else self.pick(SYNAPSES))
            pools = [e for e in self.network.ensembles if e.neuron_type != nengo.Direct()]
            for post in pools:
                if self.chance(0.6):
                    self.learn(self.pick(pools), post, self.pick(inputs))
            for obj in inputs + inner:
                self.probe(obj)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def chance(self, probability):
        return self.rng.random() < probability

    def size(self, most):
        return int(self.rng.integers(1, most + 1))

    def input(self):
        n = self.pick([1, 2, 3, 9, 40])
        rows = self.rng.uniform(-1, 1, (3, n))
        outputs = [
            rows[0],
            lambda t: np.sin(40 * t + rows[0]),
            processes.WhiteSignal(0.1, high=40),
            processes.WhiteNoise(scale=False),
            processes.FilteredNoise(synapse=nengo.Alpha(0.01), scale=False),
            processes.BrownNoise(),
            processes.PresentInput(rows, 0.017),
            processes.Piecewise(dict(zip([0.01, 0.04, 0.07], rows, strict=True))),
        ]
        return nengo.Node(self.pick(outputs), size_out=n)

    def relay(self):
        return nengo.Node(self.pick([None, lambda t, x: np.tanh(x)]), size_in=self.pick([1, 4, 45]))

    def ensemble(self):
        kind = self.pick(NEURON_TYPES)
        noisy = kind != nengo.Direct() and self.chance(0.2)
        return nengo.Ensemble(
            self.pick([3, 8, 17, 50, 70, 170]),
            self.pick([1, 2, 3, 14]),
            neuron_type=kind,
            radius=self.pick([1, 1.7]),
            intercepts=nengo.dists.Uniform(-0.9, -0.1),
            n_eval_points=100,
            noise=processes.WhiteNoise(nengo.dists.Gaussian(0, 0.01)) if noisy else None,
        )

    def part(self, obj, size, *, lists=True):
        """`obj` or some of it, and the size of that."""
        start = int(self.rng.integers(size))
        choices = [None, None, slice(start, None), slice(0, start + 1), slice(None, None, 2)]
        index = self.pick(choices + lists * [self.rng.permutation(size)[: start + 1].tolist()])
        return (obj, size) if index is None else (obj[index], len(np.arange(size)[index]))

    def side(self, obj):
        has_neurons = isinstance(obj, nengo.Ensemble) and obj.neuron_type != nengo.Direct()
        return obj.neurons if has_neurons and self.chance(0.3) else obj

    def connect(self, pre, post, synapse):
        pre, post = self.side(pre), self.side(post)
        from_neurons = isinstance(pre, nengo.ensemble.Neurons)
        (pre, n_in), (post, n) = self.part(pre, pre.size_out), self.part(post, post.size_in)
        weights = self.rng.normal(0, (0.002 if from_neurons else 0.4) / n_in**0.5, (n, n_in))
        is_plain = from_neurons or getattr(getattr(pre, "obj", pre), "output", 0) is None
        function = np.tanh if not is_plain and self.chance(0.2) else None
        transforms = [weights, weights]
        if not isinstance(getattr(pre, "obj", pre), nengo.Ensemble):
            kept = np.argwhere(abs(weights) >= np.median(abs(weights)))
            transforms.append(nengo.Sparse((n, n_in), kept, weights[tuple(kept.T)]))
        if n == n_in:
            transforms += [weights.diagonal(), weights[0, 0]]
        transform = self.pick(transforms)
        nengo.Connection(pre, post, function=function, transform=transform, synapse=synapse)

    def learn(self, pre, post, teacher):
        trace = self.pick([nengo.Lowpass(0.005)] * 3 + [nengo.Lowpass(0.001), nengo.Alpha(0.004)])
        gate = nengo.Node(processes.Piecewise({0: 1, 0.03: 0, 0.05: 0.5}))
        pes, bcm = nengo.PES(1e-5, pre_synapse=trace), nengo.BCM(1e-13, pre_synapse=trace)
        on_weights = [pes, bcm, [pes, bcm], [pes, nengo.BCM(1e-13)], nengo.Oja(1e-10)]
        on_weights.append(hpes.HPES(1e-5, modulation=gate, pre_synapse=trace))
        options = {"transform": nengo.dists.Uniform(-0.1, 0.1), "synapse": self.pick(SYNAPSES)}
        mask = self.rng.random((post.n_neurons, pre.n_neurons)) < 0.5
        on_weights.append(hpes.HPES(1e-5, mask=mask))
        match self.pick(["decoders", "neurons", "neurons", "solved"]):
            case "decoders":
                rule = self.pick([pes, pes, nengo.Voja(1e-3), nengo.RLS(1e-5)])
                post, _ = (post, 0) if rule != pes else self.part(post, post.dimensions)
            case "neurons":
                rule, options["transform"] = self.pick(on_weights), nengo.dists.Uniform(-1e-4, 1e-4)
                pre, post = pre.neurons, post.neurons
            case _:
                rule, options["solver"] = self.pick(on_weights), nengo.solvers.LstsqL2(weights=True)
        connection = nengo.Connection(pre, post, learning_rule_type=rule, **options)
        self.learned.append(connection)
        smoothing = self.pick([None] * 5 + [0.01])
        nengo.Probe(connection, "weights", synapse=smoothing, sample_every=self.pick([None, 0.013]))
        for each in connection.learning_rule if type(rule) is list else [connection.learning_rule]:
            if each.size_in:
                nengo.Connection(teacher, each, transform=nengo.dists.Uniform(-0.2, 0.2))
            if self.chance(0.3):
                nengo.Probe(each, self.pick(each.probeable))
            if "inv_gamma" in each.probeable:
                nengo.Probe(each, "inv_gamma", sample_every=0.02)

    def probe(self, obj):
        target = self.side(obj)
        attribute = None if target is obj else self.pick(target.probeable)
        if attribute in ("rng", "rate_out"):
            attribute = None
        nengo.Probe(
            target,
            attribute,
            synapse=self.pick([None, None, *SYNAPSES]),
            sample_every=self.pick([None, None, 0.004, 0.0025]),
        )
