"""A pytest plugin that lets Nengo 4.1's own tests run with today's pytest and setuptools."""

import sys
from importlib.metadata import entry_points
from types import SimpleNamespace

import pytest_nengo

# It only prints a header, and takes an argument that pytest 9 no longer passes.
del pytest_nengo.pytest_report_collectionfinish

# `test_simulator.py` imports this module, which setuptools has dropped, to list the back ends.
sys.modules["pkg_resources"] = SimpleNamespace(iter_entry_points=entry_points)


def pytest_addoption(pluginmanager):
    pluginmanager.register(pytest_nengo, "mended_nengo")  # its own name is blocked
