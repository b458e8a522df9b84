"""How a fused kernel's sites are divided among work-groups."""

from collections.abc import Mapping
from typing import NamedTuple

from saddlery.arrays import Shape
from saddlery_backends.kernels.device import POINTWISE, Grid, joint_stencil
from saddlery_backends.kernels.fusion import Fused, Inlined, Layout


class Plan(NamedTuple):
    """How to launch a formula on arguments of given shapes."""

    fused: Fused
    grid: Grid
    numbers: tuple[float, ...]
    """The sites, those in a row, in a work-group's stretch of a row and in a row's margin; then the constants."""
    shapes: tuple[Shape, ...]
    framed: int | None
    """The place of the argument whose frame the kernel has."""


def planned(fused: Fused, layout: Layout, inlined: Mapping[int, Inlined], group: int, summed: bool) -> Plan:
    """`inlined` are the lazy arguments, by place. Nothing depends on the number of threads, so no sum's order does."""
    _, n, width, _ = layout
    # On a GPU a work-item takes 2 sites, or 32 for a sum.
    chunk = group * (32 if summed else 2) if group > 1 else min(max(n // 32, 256), 8192)
    across, framed, margin, work = -(-width // chunk), None, 0, fused.reads
    for place, argument in inlined.items():
        margin, work = max(margin, argument.margin), work + argument.work
        if argument.frame:
            across, framed = argument.frame.groups, place
    stencil = joint_stencil([argument.stencil for argument in inlined.values()]) if inlined and not summed else None
    grid = Grid(across, n // width, work * -(-width // across), None if stencil is POINTWISE else stencil)
    return Plan(
        fused, grid, (n, width, chunk, margin, *fused.constants), tuple(map(layout.shape_of, fused.planes)), framed
    )
