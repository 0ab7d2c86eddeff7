"""Checkpoints and learned weights on disk."""
