"""The commands that redo the paper and go beyond it. Each runs a fixed set of bundled studies."""
