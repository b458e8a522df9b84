"""The child process of gpus.py. It lists the kinds of device or, given a device's number, tries the kernels on it."""

import json
import os
import sys
from typing import Any

from saddlery_backends.kernels.trial import disagreement
from saddlery_backends.opencl import OpenCLBackend, devices


def _answer(number: str | None = None) -> dict[str, Any]:
    if number is None:
        return {"kinds": [devices.facts_of(device).kind for device in devices.installed()]}
    try:
        wrong = disagreement(OpenCLBackend(number))
    except Exception as error:
        return {"fault": f"it failed its trial ({error})"}
    return {"fault": f"it gave a wrong answer for {wrong}"} if wrong else {"passed": True}


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)  # a driver may print
        json.dump(_answer(*sys.argv[1:]), answer)
