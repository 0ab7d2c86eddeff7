"""What a user wrote is called as Nengo would call it."""

import itertools

import nengo
import numpy as np
import pytest
from nengo.builder import Builder, Model, connection
from nengo.cache import DecoderCache

import hpes


def on_both(make):
    """Each simulator's weights, each from a network of its own, since the code has state."""
    results = []
    for simulator in hpes.Simulator, nengo.Simulator:
        np.random.seed(0)  # noqa: NPY002
        with nengo.Network(seed=0) as network:
            make()
        with simulator(network, progress_bar=False) as sim:
            results.append([sim.data[each].weights for each in network.connections])
    for found, expected in zip(*results, strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9 * abs(expected).max())


def fan_out(ensemble=None, **options):
    pres = [nengo.Ensemble(20, 1, n_eval_points=50, **ensemble or {}) for _ in range(2)]
    for pre in pres * 2:
        nengo.Connection(pre, nengo.Node(size_in=1), **options)


def test_functions_with_state_or_chance_see_the_same_calls():
    def make():
        calls = itertools.count()
        fan_out(function=lambda x: x * next(calls) + np.random.rand())  # noqa: NPY002

    on_both(make)


def test_a_function_may_return_one_buffer_each_time():
    buffer = np.zeros(1)
    on_both(lambda: fan_out(function=lambda x: np.square(x, out=buffer)))


@pytest.mark.parametrize("method", ["rates", "current"])
def test_a_neuron_type_with_noisy_rates_is_asked_for_each_connection(method):
    def noisy(self, x, gain, bias):
        return getattr(nengo.LIF, method)(self, x, gain, bias) * np.random.uniform(1, 2)  # noqa: NPY002

    neuron_type = type("Noisy", (nengo.LIF,), {method: noisy})()
    on_both(lambda: fan_out({"neuron_type": neuron_type}))
    on_both(lambda: fan_out({"neuron_type": nengo.RegularSpiking(Squared())}))


class Squared(nengo.RectifiedLinear):
    def step(self, dt, J, output):
        output[...] = np.maximum(J, 0) ** 2


def test_a_solver_may_change_its_arguments_and_draw_numbers():
    class Dropout(nengo.solvers.LstsqL2):
        def __call__(self, A, Y, rng):
            A[:, rng.randint(20)] = 0
            return super().__call__(A, Y, rng)

    on_both(lambda: fan_out(solver=Dropout()))


@pytest.mark.parametrize("keep", [lambda rng: rng, np.random.default_rng])
def test_a_distribution_may_keep_its_generator(keep):
    class Keeper(nengo.dists.Distribution):
        def sample(self, n, d=None, rng=None):
            vars(self).setdefault("kept", []).append(keep(rng))
            return self.kept[0].uniform(-1, 0.5, n)

    on_both(lambda: fan_out({"intercepts": Keeper()}))


def test_a_build_function_sees_every_weight_so_far(monkeypatch):
    class Mirror(nengo.Connection):
        pass

    def build_mirror(model, conn):
        earlier = model.params[model.toplevel.connections[0]].weights
        connection.build_connection(model, conn)
        built = model.params[conn]
        model.params[conn] = built._replace(weights=built.weights + earlier)

    def make():
        pre, post = nengo.Ensemble(20, 1), nengo.Node(size_in=1)
        nengo.Connection(pre, post, function=np.square)
        Mirror(pre, post)
        nengo.Connection(pre, post)

    monkeypatch.setitem(Builder.builders, Mirror, build_mirror)
    on_both(make)


def test_a_build_function_may_replace_nengos(monkeypatch):
    def doubled(model, solver, conn, rng):
        points, decoders, info = connection.build_decoders(model, conn, rng)
        return points, 2 * decoders, info

    monkeypatch.setitem(Builder.builders, nengo.solvers.Solver, doubled)
    on_both(fan_out)


def test_a_patch_to_nengos_builder_takes_effect(monkeypatch):
    monkeypatch.setattr(connection, "get_targets", lambda conn, points, dtype: points**3)
    on_both(fan_out)


@pytest.fixture
def network():
    with nengo.Network(seed=0) as network:
        fan_out()
    return network


def test_the_default_decoder_cache_is_never_touched(network, tmp_path, monkeypatch):
    monkeypatch.setitem(nengo.rc["decoder_cache"], "enabled", "True")
    monkeypatch.setitem(nengo.rc["decoder_cache"], "path", str(tmp_path / "cache"))
    hpes.Simulator(network, progress_bar=False).close()
    assert not list(tmp_path.iterdir())


def test_a_cache_that_is_passed_is_used(network, tmp_path):
    seconds = []
    for _ in range(2):
        model = Model(decoder_cache=DecoderCache(cache_dir=tmp_path))
        with hpes.Simulator(network, model=model, progress_bar=False) as sim:
            seconds.append(sim.data[network.connections[0]].solver_info["time"])
    assert seconds[0] == seconds[1]
