"""Measurements that are no race of backends. Each gives lines of a table."""

import logging
import os
import tempfile
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path

import psutil

import saddlery
import saddlery_problems as tools
from speed import calls, inputs
from speed.cells import Command


def figure_4(limit: float, seed: int) -> list[list[str]]:
    problem = saddlery.create_problem("figure4", seed)
    [ranking] = saddlery.compare(problem, backends="scipy", repeats=1, time_limit=limit).standings().values()
    columns = {
        "solver": "",
        "status": "",
        "iterations": ",",
        "gap": ".1e",
        "solve_seconds": ".3f",
        "setup_seconds": ".3f",
    }
    return [[format(one.row[name], layout) for name, layout in columns.items()] for one in ranking]


def first_run(side: int, seed: int) -> list[list[str]]:
    lines = []
    with tempfile.TemporaryDirectory() as root:
        folder, scene = Path(root), inputs.disks(side, seed)
        photo = inputs.saved(inputs.mosaic((side, side), seed).image, folder / "photo.png")
        commands = {
            "`cover --sample coins`": ["cover", "--sample", "coins"],
            f"`cover`, {scene.label}": calls.cover_command(scene, folder),
            f"`flatten`, {side} x {side}": ["flatten", photo],
        }
        for number, (label, arguments) in enumerate(commands.items()):
            os.environ["SADDLERY_CACHE"] = str(cache := folder / f"cache-{number}")
            first, later = Command(arguments, folder), Command(arguments, folder)
            for command in first, later, later, later:
                command.take_turn(None)
            seconds = (f"{command.timing.seconds:.2f}" for command in (first, later))
            lines.append([label, first.timing.backend, str(len(list(cache.glob("kernels/*")))), *seconds])
    return lines


def pursuit(shape: tuple[int, int], seed: int) -> list[list[str]]:
    """When `pursuit` first gets below the energy of `bregman`'s orthonormalised result, from the same start."""
    from saddlery_problems import embedding
    from saddlery_problems.embedding.photos import photo_of

    lines = []
    for number in range(5):
        lab = photo_of(inputs.mosaic(shape, seed + number).image, 6000).lab()
        arguments = embedding.colour_affinity(lab), 4, embedding.mixture_start(lab)
        published = saddlery.solve(problem := saddlery.EmbeddingProblem(*arguments), "bregman")
        goal = problem.energy(problem.orthonormalised(published.x))
        *_, fast = (saddlery.solve(saddlery.EmbeddingProblem(*arguments)) for _ in range(2))
        reached = next((record.seconds for record in fast.history if record.energy <= goal), None)
        sooner = f"{published.seconds / reached:.0f}" if reached else "never"
        lines.append([str(number + 1), f"{published.seconds:.2f}", sooner, f"{fast.energy / goal:.2f}"])
    return lines


def checkpoint_cost(size: tuple[str, int, float], seed: int) -> list[list[str]]:
    """By a clock inside the saver, since two runs of a minute differ by more than the cost on a noisy machine."""
    from saddlery.checkpoints.saving import Saver

    (solver, side, seconds), laps = size, []

    def clocked(method):
        def call(*arguments):
            started = time.perf_counter()
            method(*arguments)
            laps.append(time.perf_counter() - started)

        return call

    Saver.describe, Saver.__call__ = clocked(Saver.describe), clocked(Saver.__call__)
    if solver == "halpern":
        given = inputs.noisy((side, side), seed)
        name, problem = "Denoising", saddlery.create_problem("denoising", given.image, 0.3)
    else:
        given = inputs.named_scene("dense", seed)
        name, problem = "Covering", tools.covering_problem(given.foreground, given.templates, given.mu)
    # Not in the system's temporary folder, which may lie in memory.
    with tempfile.TemporaryDirectory(dir=".") as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "run.h5")
        result = saddlery.solve(problem, solver, tol=0, max_iterations=10**9, time_limit=seconds, checkpoint=path)
        megabytes, share = path.stat().st_size / 1e6, sum(laps) / (result.seconds - sum(laps))
    return [[f"{name}, {given.label}", solver, f"{result.seconds:.0f}", f"{megabytes:.1f}", f"{share:.2%}"]]


class _Saboteur(threading.Thread):
    """Keeps the workers' peak memory, and kills the largest worker once so many tasks have finished."""

    def __init__(self, folder: Path, after: int) -> None:
        super().__init__(daemon=True)
        self._folder, self._after = folder, after
        self.peak, self.killed, self.done = 0, 0, threading.Event()

    def run(self) -> None:
        while not self.done.wait(0.2):
            with suppress(psutil.Error):
                sizes = {worker: worker.memory_info().rss for worker in psutil.Process().children(recursive=True)}
                self.peak = max(self.peak, *sizes.values())
                if not self.killed and len(list(self._folder.glob("*.h5"))) >= self._after:
                    max(sizes, key=sizes.get).kill()
                    self.killed += 1


def tiles(size: tuple[int, int, bool], seed: int) -> list[list[str]]:
    import tifffile
    from distributed import Client, LocalCluster

    *shape, also_whole = size
    scene, private = inputs.ellipses(shape, seed), {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GB", silence_logs=logging.ERROR, **private)
    with tempfile.TemporaryDirectory() as name, cluster, Client(cluster) as client:
        tifffile.imwrite(path := Path(name, "scene.tif"), scene.foreground, tile=(512, 512), compression="zlib")
        saboteur = _Saboteur(folder := Path(name, "run"), max(2, scene.foreground.size // 10**7))
        saboteur.start()
        sent, serial = psutil.net_io_counters().bytes_sent, time.thread_time()
        tiled = tools.cover_tiles(path, scene.templates, scene.mu, folder, scheduler=client)
        sent, serial = psutil.net_io_counters().bytes_sent - sent, time.thread_time() - serial
        saboteur.done.set()
        written = sum(file.stat().st_size for file in folder.glob("*.h5"))
    apart = "not solved"
    if also_whole:
        whole = tools.cover(scene.foreground, scene.templates, scene.mu).relaxed.primal
        apart = f"{abs(tiled.primal / whole - 1):.1e} apart"
    solved = f"{len(tiled.placements):,}", str(saboteur.killed), f"{tiled.seconds:.0f}", f"{tiled.gap:.1e}", apart
    used = f"{saboteur.peak / 1e9:.2f} GB", f"{written / 1e6:,.0f} MB", f"{sent / 1e6:,.0f} MB", f"{serial:.1f} s"
    return [[scene.label, *solved, *used]]
