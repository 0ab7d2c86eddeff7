"""The default sampler: hyperopt's TPE draws candidates, and Gaussian processes choose near them."""

from hpes.samplers.tpe.sampler import TpeSampler, TpeSettings

__all__ = ["TpeSampler", "TpeSettings"]
