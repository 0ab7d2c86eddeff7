"""A small network that learns to transmit its input, in each way that Nengo can connect it."""

from types import SimpleNamespace

import nengo

import hpes

FORMS = ("decoders", "neurons", "solved weights", "encoders")


def learning_network(form="neurons", *, seed=0, rule=None, n_pre=60, high=5):
    with nengo.Network(seed=seed) as network:
        stimulus = nengo.Node(nengo.processes.WhiteSignal(1, high=high, seed=1), size_out=2)
        pre = nengo.Ensemble(n_pre, 2, label="pre")
        post = nengo.Ensemble(45, 2, radius=1.5, label="post")
        error = nengo.Node(size_in=2)
        nengo.Connection(stimulus, pre)
        nengo.Connection(post, error)
        nengo.Connection(stimulus, error, transform=-1)
        ends, options = (pre, post), {"transform": 0.1}
        if form == "neurons":
            ends = pre.neurons, post.neurons
            options = {"transform": nengo.dists.Uniform(-1e-3, 1e-3)}
        elif form == "solved weights":
            options["solver"] = nengo.solvers.LstsqL2(weights=True)
        default = {"decoders": nengo.PES(), "encoders": nengo.Voja()}.get(form, hpes.HPES())
        learned = nengo.Connection(*ends, learning_rule_type=rule or default, **options)
        if form != "encoders" and learned.learning_rule.size_in:
            nengo.Connection(error, learned.learning_rule)
        output = nengo.Probe(post, synapse=0.01)
    return SimpleNamespace(
        network=network,
        stimulus=stimulus,
        pre=pre,
        post=post,
        error=error,
        learned=learned,
        output=output,
    )
