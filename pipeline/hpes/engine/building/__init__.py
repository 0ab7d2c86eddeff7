"""Lets Nengo build a network, and notes which object each operator came from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import nengo
from nengo.builder import Model, Operator
from nengo.cache import get_default_decoder_cache

from hpes.engine.progress import tracked

OBJECT_LISTS = ("ensembles", "nodes", "connections", "probes")


@dataclass
class Origins:
    """Names for a model's parts that stay the same each time that its network is made."""

    paths: dict[Any, str] = field(default_factory=dict)
    """Each object's place in the network, such as `networks[0].ensembles[2]`."""
    owners: dict[Operator, Any] = field(default_factory=dict)

    def describe(self, obj: Any) -> str:
        return f"{obj} ({self.paths[obj]})"


def new_model(network: nengo.Network | None, dt: float) -> Model:
    cache = get_default_decoder_cache()
    return Model(dt=float(dt), label=f"{network}, dt={dt:f}", decoder_cache=cache)


def build(model: Model, network: nengo.Network, progress_bar: Any) -> Origins:
    origins = Origins(dict(_paths(network, "")))
    claimed = len(model.operators)

    def after_each(obj: Any) -> None:
        nonlocal claimed
        if isinstance(obj, nengo.base.NengoObject) and obj in origins.paths:
            origins.owners |= dict.fromkeys(model.operators[claimed:], obj)
            claimed = len(model.operators)
            advance(1)

    with tracked(progress_bar, "Building", "Build", len(origins.paths)) as advance:
        model.build_callback = after_each
        try:
            model.build(network)
        finally:
            model.build_callback = None
    return origins


def _paths(network: nengo.Network, prefix: str) -> Iterator[tuple[Any, str]]:
    for kind in OBJECT_LISTS:
        for index, obj in enumerate(getattr(network, kind)):
            yield obj, f"{prefix}{kind}[{index}]"
    for index, subnetwork in enumerate(network.networks):
        yield from _paths(subnetwork, f"{prefix}networks[{index}].")
