"""Figures and tables for the studies that go beyond the paper."""
