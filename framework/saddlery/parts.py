"""What functions, operators and solvers share: each can be made again from its constructor's arguments."""

from typing import Any

from saddlery.signatures import signature_of


class Part:
    def arguments(self) -> dict[str, Any]:
        """What a checkpoint stores: by default, the attribute named after each parameter of the constructor."""
        return {name: getattr(self, name) for name in signature_of(type(self)).parameters}
