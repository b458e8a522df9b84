"""Time every feature, and write docs/performance.md. Run it with nothing else busy.

Each row is stored as it finishes, so a stopped run loses nothing. Sections that are not run keep their last result.
"""

import argparse
import hashlib
import json
import math
import sys
import time
from collections.abc import Iterator
from datetime import date
from importlib import metadata
from pathlib import Path
from typing import Any

from speed.cells import Timing
from speed.kinds import Feature
from speed.page import page, usage
from speed.runner import WAYS, apart, measure, without
from speed.sections import SECTIONS

MEASUREMENTS = Path(__file__).with_name("speed") / "measurements.json"
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
LIBRARIES = "numba", "scikit-image", "scikit-learn", "pyproximal", "sporco", "cvxopt", "distributed"
NO_DEVICE = "none"
MINUTES = 24
"""The default run starts no row after this."""


def circumstances(seed: int) -> dict[str, Any]:
    from saddlery.comparing.results import environment
    from saddlery_backends.opencl import devices

    facts, device = environment(), devices.installed() and devices.facts_of(devices.choose(None))
    others = [f"{name} {found.version}" for name in LIBRARIES for found in metadata.distributions(name=name)]
    return facts | {
        "versions": ", ".join([facts["versions"], *others]),
        "device": f"{device.name}, {device.platform} {device.driver}" if device else NO_DEVICE,
        "date": date.today().isoformat(),
        "seed": seed,
    }


def store(measurements: dict[str, Any], path: Path) -> None:
    """With one line a row, so that a change is easy to read."""
    from saddlery.files import replacing

    used = {row["run"] for row in measurements["rows"].values()}
    kept = measurements | {"runs": {key: run for key, run in measurements["runs"].items() if key in used}}
    groups = (
        f'"{name}": {{\n'
        + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in group.items())
        + "\n}"
        for name, group in kept.items()
    )
    with replacing(path) as file:
        file.write(("{\n" + ",\n".join(groups) + "\n}\n").encode())


def described(row: dict[str, Any]) -> str:
    cells = (f"{name} {cell.get('error') or usage(Timing(**cell))}" for name, cell in row.get("cells", {}).items())
    return "; ".join(cells) or "; ".join(map(", ".join, row["lines"]))


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    names = ", ".join(name + "*" * (not section.default) for name, section in SECTIONS.items())
    parser.add_argument("sections", nargs="*", help=f"of {names}. Those with a star run only when named")
    parser.add_argument("--size", action="append", help="only this size, such as usual or 'ten times'; may be repeated")
    parser.add_argument("--through", choices=WAYS, help="only the Python call, or only the command")
    parser.add_argument("--seed", type=int, default=7301)
    parser.add_argument("--quick", action="store_true", help="try each section once on a tiny input, and write nothing")
    parser.add_argument("--page", action="store_true", help="measure nothing, and write the page again")
    parser.add_argument(
        "--out", type=Path, help="keep the measurements and the page in this folder, not in the project"
    )
    given = parser.parse_args()
    if unknown := [name for name in given.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; there are {names}")
    given.minutes = math.inf if given.sections else MINUTES
    given.sections = given.sections or [name for name, section in SECTIONS.items() if section.default]
    sizes = dict.fromkeys(size for name in given.sections for size in SECTIONS[name].sizes)
    if unknown := [size for size in given.size or [] if size not in sizes]:
        parser.error(f"there is no size {unknown[0]!r}; there are {', '.join(sizes)}")
    return given


def rows(given: argparse.Namespace, has_opencl: bool) -> Iterator[tuple[str, str, dict[str, Any]]]:
    for name in given.sections:
        section = SECTIONS[name]
        if isinstance(section, Feature) and not has_opencl:
            section = without(section, ["opencl"])
        sizes = {size: value for size, value in section.sizes.items() if size in (given.size or [size])}
        sizes = {"tiny": section.smallest} if given.quick else sizes
        for key, row in measure(section, sizes, [given.through] if given.through else WAYS, given.seed, given.quick):
            yield name, key, row


def main() -> int:
    given, started, failed = options(), time.perf_counter(), False
    path, target = (given.out / one.name if given.out else one for one in (MEASUREMENTS, PAGE))
    path.parent.mkdir(parents=True, exist_ok=True)
    measurements = json.loads(path.read_text("utf-8")) if path.exists() else {"runs": {}, "rows": {}}
    if given.page:
        target.write_text(page(SECTIONS, measurements), "utf-8")
        return 0
    facts = apart(circumstances, given.seed)
    measurements["runs"][run := hashlib.sha256(repr(facts).encode()).hexdigest()[:8]] = facts
    for name, key, row in rows(given, facts["device"] != NO_DEVICE):
        print(f"{(seconds := time.perf_counter() - started):5.0f} s  {name}/{key}: {described(row)}", flush=True)
        failed |= any("error" in cell for cell in row.get("cells", {}).values())
        if not given.quick:
            measurements["rows"][f"{name}/{key}"] = row | {"run": run}
            store(measurements, path)
            target.write_text(page(SECTIONS, measurements), "utf-8")
        if seconds > 60 * given.minutes:
            print("Out of time. For the rest, name these sections:", *given.sections[given.sections.index(name) :])
            return 1
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
