"""The parameters of a plugin's class or function, whose annotations may name what only a type checker imports."""

import inspect
from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType
from typing import Any


def _unannotated(callee: Any) -> Callable[..., Any]:
    """A stand-in with the same parameters and defaults."""
    if isinstance(callee, partial):
        return partial(_unannotated(callee.func), *callee.args, **callee.keywords)
    if isinstance(callee, MethodType):
        return MethodType(_unannotated(callee.__func__), callee.__self__)
    if isinstance(callee, type):
        return MethodType(_unannotated(inspect.getattr_static(callee, "__init__")), callee)
    if not isinstance(callee := inspect.unwrap(callee), FunctionType):
        return _unannotated(callee.__call__)
    bare = FunctionType(callee.__code__, {}, argdefs=callee.__defaults__, closure=callee.__closure__)
    bare.__kwdefaults__ = callee.__kwdefaults__
    return bare


def signature_of(callee: Callable[..., Any]) -> inspect.Signature:
    """Python 3.14 evaluates annotations when they are inspected. Its option not to is missing from Python 3.12."""
    try:
        return inspect.signature(callee)
    except NameError:
        return inspect.signature(_unannotated(callee))
