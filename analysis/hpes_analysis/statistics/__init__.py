"""Intervals, scales and a model of a measure over the parameters. Nothing here draws."""
