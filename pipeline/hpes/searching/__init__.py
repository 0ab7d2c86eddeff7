"""Studies: their configs, samplers, drivers and workers. Knows nothing of neurons.

The package is not called `search`, because importing it would then replace `hpes.search(...)`.
"""
