"""Conformance tests for a function, an operator, a solver or a backend. They need the `testing` extra.

Each `check_` call is a whole property test: it raises `AssertionError` with the rule that was broken.
"""

from saddlery.testing import strategies
from saddlery.testing.checks import check_backend, check_endings, check_function, check_operator, check_solver

__all__ = ["check_backend", "check_endings", "check_function", "check_operator", "check_solver", "strategies"]
