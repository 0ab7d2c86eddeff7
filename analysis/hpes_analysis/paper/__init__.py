"""Figures, tables and verdicts for Bekolay, Kolbeck & Eliasmith (2013), from stored studies."""
