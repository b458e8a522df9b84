"""The parameters of a plugin's class or function, whose annotations may name what only a type checker imports."""

import inspect
import sys
from collections.abc import Callable
from typing import Any


def signature_of(callee: Callable[..., Any]) -> inspect.Signature:
    """Its parameters and their defaults, without annotations, which Python 3.14 would evaluate on inspection."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        found = inspect.signature(callee, annotation_format=Format.FORWARDREF)
    else:
        found = inspect.signature(callee)
    return inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in found.parameters.values()])
