"""Lowers a learned matrix together with its rules and the products that read it."""

from collections.abc import Callable
from typing import Any

from nengo.builder import Operator

from hpes.engine.compiling.context import Context
from hpes.engine.compiling.learning.deferred import DeferredMatrix
from hpes.engine.compiling.learning.dense import DenseMatrix
from hpes.engine.compiling.learning.narrow import FactoredMatrix, NarrowMatrix, hebbian_matrix
from hpes.engine.compiling.learning.parts import Parts, error_encoding, find_parts, is_one_product

Form = DenseMatrix | NarrowMatrix | DeferredMatrix | FactoredMatrix


def claim_learning(context: Context) -> dict[Operator, Callable[[Any], None]]:
    """Finds the learned matrices, and returns how to lower each operator that belongs to one."""
    lowerings: dict[Operator, Callable[[Any], None]] = {}
    for weights in list(context.writers):
        if weights.ndim != 2 or (parts := find_parts(context, weights)) is None:
            continue
        matrix = context.learned[weights] = _quickest_form(context, parts)
        lowerings |= dict.fromkeys(parts.additions, matrix.lower_addition)
        lowerings |= dict.fromkeys(parts.rules, matrix.lower_rule)
        lowerings |= dict.fromkeys(parts.products, matrix.lower_product)
    return lowerings | dict.fromkeys(context.unneeded, lambda op: None)


def _quickest_form(context: Context, parts: Parts) -> Form:
    if not is_one_product(parts) or len(parts.products) != 1 or parts.has_other_readers:
        return DenseMatrix(context, parts)
    if (encoding := error_encoding(context, parts)) is not None:
        return FactoredMatrix(context, parts, encoding)
    return hebbian_matrix(context, parts, parts.weights.initial_value)
