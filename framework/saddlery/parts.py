"""What functions, operators and solvers share: each can be made again from its constructor's arguments."""

import inspect
from typing import Any


class Part:
    def arguments(self) -> dict[str, Any]:
        """What a checkpoint stores: by default, the attribute named after each parameter of the constructor."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
