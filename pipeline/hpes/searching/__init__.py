"""Driving studies: deciding their jobs, and choosing their winners. Knows nothing of neurons.

The package is not called `search`, because importing it would then replace `hpes.search(...)`.
"""
