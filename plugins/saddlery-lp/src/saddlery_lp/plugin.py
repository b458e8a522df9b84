"""Registers the two solvers."""

from typing import Any

from saddlery import hookimpl


@hookimpl
def saddlery_solvers() -> dict[str, Any]:
    from saddlery_lp.solvers import PDLP, HiGHS

    return {"highs": HiGHS(), "pdlp": PDLP()}
