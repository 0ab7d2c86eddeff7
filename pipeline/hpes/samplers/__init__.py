"""Samplers say which point each trial tries. They know nothing of stores, workers or time."""

from hpes.samplers import grid, random, tpe  # noqa: F401  (importing a sampler registers it)
from hpes.samplers.base import SAMPLERS, Sampler

__all__ = ["SAMPLERS", "Sampler"]
