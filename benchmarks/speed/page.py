"""From the measurements to docs/performance.md: tables, ratios, and the places where an aim is missed."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import tables
from speed import runner
from speed.cells import Timing
from speed.kinds import TEN_TIMES, USUAL, Feature, Study
from speed.runner import BEHIND, WAYS

AIMS = {"behind": BEHIND, "growth": 12, "peer": 2, "lp": 400, "step": 12, "gigabytes": 2}
SWEEPS = {"small": 20, "mid": 8, "disks": 4, "fish": 2, "dense": 45, "horse": 20}


def duration(timing: Timing) -> str:
    if timing.error:
        return "failed"
    shown = f"{1e3 * timing.seconds:.3g} ms" if timing.seconds < 0.9995 else f"{timing.seconds:.3g} s"
    return f"over {shown}" if timing.over else shown


def usage(timing: Timing) -> str:
    return f"{duration(timing)}, {timing.peak:.2f} GB" if timing.finished else duration(timing)


class Ratio(NamedTuple):
    value: float
    over: bool = False

    @classmethod
    def of(cls, one: Timing, other: Timing) -> "Ratio":
        return cls(one.seconds / other.seconds, one.over)

    def __str__(self) -> str:
        digits = 2 if self.value < 3 else 1 if self.value < 30 else 0
        return f"{'over ' * self.over}{self.value:,.{digits}f}"


def marked(ratio: object, is_missed: bool) -> str:
    return f"**{ratio}**" if is_missed else str(ratio)


class Row(NamedTuple):
    size: str
    way: str
    label: str
    cells: dict[str, Timing]

    @property
    def auto(self) -> Timing:
        return self.cells["auto"]

    @property
    def place(self) -> str:
        return f"{self.size}, {self.way}"


class Results:
    """One feature's rows."""

    def __init__(self, name: str, feature: Feature, stored: Mapping[str, Any]) -> None:
        self.name, self.feature, self.rows = name, feature, list[Row]()
        for way in WAYS:
            for size in feature.sizes:
                if row := stored.get(f"{name}/{size}/{way}"):
                    self.rows.append(Row(size, way, row["input"], {k: Timing(**v) for k, v in row["cells"].items()}))
        self.sound = [row for row in self.rows if row.auto.finished]
        self.lead = AIMS["lp" if name == "solvers" else "peer"]

    def best(self, row: Row) -> str:
        finished = [name for name in self.feature.backends if name in row.cells and row.cells[name].finished]
        return min(finished, key=lambda name: row.cells[name].seconds)

    def behind(self, row: Row) -> Ratio:
        return Ratio.of(row.auto, row.cells[self.best(row)])

    def peers(self, rivals_only: bool = False) -> Iterator[tuple[Row, str, Ratio]]:
        for row in self.sound:
            for name, peer in self.feature.peers.items():
                if name in row.cells and not row.cells[name].error and (peer.rival or not rivals_only):
                    yield row, name, Ratio.of(row.cells[name], row.auto)

    def growth(self, way: str) -> dict[str, Ratio]:
        autos = {row.size: row.auto for row in self.sound if row.way == way}
        if not (USUAL in autos and TEN_TIMES in autos):
            return {}
        usual, large = autos[USUAL], autos[TEN_TIMES]
        return {"time": Ratio.of(large, usual), "memory": Ratio(large.peak / usual.peak)}

    def shortfalls(self) -> Iterator[str]:
        for row in self.rows:
            yield from (f"{row.place}: {name} failed ({cell.error})" for name, cell in row.cells.items() if cell.error)
            if row.auto.over:
                yield f"{row.place}: `auto` takes {duration(row.auto)}"
        for row in self.sound:
            if (behind := self.behind(row)).value > BEHIND:
                took = f" took `{row.auto.backend}` and" if row.auto.backend else ""
                yield f"{row.place}: `auto`{took} needs {behind} times as long as `{self.best(row)}`"
            if self.name == "memory" and row.auto.peak > AIMS["gigabytes"]:
                yield f"{row.label}: the peak is {row.auto.peak:.2f} GB"
            pair = [row.cells.get(name) for name in ("numpy", "native")]
            is_large_step = self.name == "step" and row.size == TEN_TIMES and all(c and c.finished for c in pair)
            if is_large_step and (gain := Ratio.of(*pair)).value < AIMS["step"]:
                yield f"{row.label}: `native` is {gain} times as fast as `numpy`"
        for way in WAYS:
            for what, ratio in self.growth(way).items():
                if ratio.value > AIMS["growth"]:
                    yield f"{way}: ten times the input takes {ratio} times the {what}"
        for row, name, ratio in self.peers():
            if name == "sweep" and 1 / ratio.value > SWEEPS[row.size]:
                yield f"{row.size}: {1 / ratio.value:.1f} sweeps, where the aim is {SWEEPS[row.size]}"
            if self.feature.peers[name].rival and ratio.value < self.lead:
                lead = f"takes {ratio} times as long as Saddlery, where the aim is {self.lead}"
                is_faster = ratio.value < 1 and not ratio.over
                loss = f"is {Ratio(1 / ratio.value)} times as fast as Saddlery"
                yield f"{row.size}: {name} {loss if is_faster else lead}"

    def summary(self) -> list[str]:
        worst = max(map(self.behind, self.sound))
        cells = [marked(worst, worst.value > BEHIND)]
        for way in WAYS:
            cells.append(", ".join(marked(r, r.value > AIMS["growth"]) for r in self.growth(way).values()))
        rivals = [(ratio, name) for row, name, ratio in self.peers(rivals_only=True) if row.size == USUAL]
        ratio, name = min(rivals, default=(None, None))
        return [*cells, f"{marked(ratio, ratio.value < self.lead)} ({name})" if rivals else ""]

    def tables(self) -> Iterator[str]:
        backends = self.feature.backends[::-1]
        if len(backends) > 1:
            header = ["Size", "Input", "Through", *(f"`{name}`" for name in backends), "`auto` took", "`auto` / best"]
            yield _table(header, [self._backends_line(row, backends) for row in self.rows])
        if "sweep" in self.feature.peers:
            lines = [self._sweeps_line(row, 1 / ratio.value) for row, _, ratio in self.peers()]
            yield _table(["Scene", "One sweep", "`auto`, in sweeps", "Aim", "Result"], lines)
        elif lines := [line for row in self.rows for line in self._peer_lines(row)]:
            yield _table(["Input", "Method", "Time and peak memory", "Times as long", "Result"], lines)

    def _backends_line(self, row: Row, backends: list[str]) -> list[str]:
        behind = marked(self.behind(row), self.behind(row).value > BEHIND) if row.auto.finished else ""
        cells = [usage(row.cells[name]) if name in row.cells else "not run" for name in backends]
        return [row.size, row.label, row.way, *cells, row.auto.backend, behind]

    def _sweeps_line(self, row: Row, sweeps: float) -> list[object]:
        aim = SWEEPS[row.size]
        return [row.size, duration(row.cells["sweep"]), marked(f"{sweeps:.1f}", sweeps > aim), aim, row.auto.note]

    def _peer_lines(self, row: Row) -> Iterator[list[str]]:
        names = [name for name in self.feature.peers if name in row.cells]
        if names or len(self.feature.backends) == 1:
            yield [row.label, "Saddlery", usage(row.auto), "1", row.auto.note]
        for name in names:
            cell, peer = row.cells[name], self.feature.peers[name]
            ratio = Ratio.of(cell, row.auto)
            shown = (
                marked(ratio, peer.rival and ratio.value < self.lead) if row.auto.finished and not cell.error else ""
            )
            # A slow peer's process also builds its model, or runs Saddlery for a target, so its peak is not its own.
            yield ["", name, duration(cell) if peer.limit else usage(cell), shown, cell.note]


def _table(header: list[str], lines: list[list[Any]]) -> str:
    return "\n".join([tables.head(header), *map(tables.line, lines)])


def _anchor(title: str) -> str:
    return "".join(letter for letter in title.lower().replace(" ", "-") if letter.isalnum() or letter in "-_")


def page(sections: Mapping[str, Feature | Study], measurements: Mapping[str, Any]) -> str:
    import jinja2  # not above, as every timed process imports this module with run.py

    stored, parts, summary, shortfalls, runs = measurements["rows"], [], [], [], {}
    for name, section in sections.items():
        link, blocks = f"[{section.title}](#{_anchor(section.title)})", []
        own = [row for key, row in stored.items() if key.startswith(f"{name}/")]
        for row in own:
            runs.setdefault(row["run"], {})[f"`{name}`"] = None
        if own and isinstance(section, Study):
            blocks = [_table(section.header, [line for row in own for line in row["lines"]])]
        elif own:
            results = Results(name, section, stored)
            blocks = list(results.tables())
            shortfalls += [f"{link}, {text}." for text in results.shortfalls()]
            if TEN_TIMES in section.sizes and results.sound:
                summary.append([link, *results.summary()])
        parts.append({"name": name, "section": section, "tables": blocks})
    header = ["Feature", "`auto` / best, at worst", *(f"Growth, {way}" for way in WAYS), "Fastest peer / Saddlery"]
    source = Path(__file__).with_name("page.md.jinja").read_text("utf-8")
    return jinja2.Template(source, trim_blocks=True, keep_trailing_newline=True).render(
        parts=parts,
        summary=_table(header, summary),
        shortfalls=shortfalls,
        runs=[measurements["runs"][key] | {"sections": ", ".join(names)} for key, names in runs.items()],
        aims=AIMS,
        runner=runner,
    )
