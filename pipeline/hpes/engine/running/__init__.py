"""Advances a compiled model, and gives access to its state."""
