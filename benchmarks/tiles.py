"""Cover a huge scene on two workers of 2 GB each, kill one on the way, and measure what limits the scaling.

With --whole, solve the same scene in one process too. With --templates 100 --whole --no-tiles, only that.
"""

import argparse
import logging
import resource
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import tifffile
from skimage.draw import ellipse

from saddlery_problems import cover, cover_tiles

MU = 60


def ellipses(count):
    """Discs of radius 12 to 20, and then longer shapes in more and more poses."""
    rng, shapes = np.random.default_rng(0), []
    for k in range(count):
        radii, angle = ((12 + k,) * 2, 0) if k < 9 else ((rng.uniform(15, 22), rng.uniform(8, 12)), k)
        shapes.append(mask := np.zeros((45, 45), bool))
        mask[ellipse(22, 22, *radii, rotation=angle)] = True
    return shapes


def scene(side, templates, seed):
    """One object for each 4,000 pixels, anywhere, with 3% of the pixels flipped."""
    rng, f = np.random.default_rng(seed), np.zeros((side + 44, side + 44), bool)
    for k, row, column in rng.integers([len(templates), side, side], size=(side**2 // 4000, 3)):
        f[row : row + 45, column : column + 45] |= templates[k]
    for row in f:
        row ^= rng.random(len(row)) < 0.03
    return f[22:-22, 22:-22].view(np.uint8)


def watch(folder, kill_at, peaks, done):
    """Keep each worker's peak memory, and kill the largest once this many tasks have finished."""
    while not done.wait(0.2):
        workers = {}
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                workers[process] = size = process.memory_info().rss
                peaks[process.pid] = max(peaks.get(process.pid, 0), size)
        if kill_at and len(list(folder.glob("*.h5"))) >= kill_at:
            max(workers, key=workers.get).kill()
            print(f"killed a worker after {kill_at} tiles", flush=True)
            kill_at = 0


def by_tiles(f, templates):
    from distributed import Client, LocalCluster

    private = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "memory_limit": "2GB",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.ERROR,
    }
    with tempfile.TemporaryDirectory() as name, LocalCluster(**private) as cluster:
        tifffile.imwrite(path := Path(name, "scene.tif"), f, tile=(512, 512), compression="zlib")
        folder, peaks, done = Path(name, "run"), {}, threading.Event()
        threading.Thread(target=watch, args=(folder, max(2, f.size // 10**7), peaks, done), daemon=True).start()
        sent, own = psutil.net_io_counters(pernic=True)["lo"].bytes_sent, time.thread_time()
        with Client(cluster) as client:
            found = cover_tiles(path, templates, MU, folder, scheduler=client)
        done.set()
        sent, own = psutil.net_io_counters(pernic=True)["lo"].bytes_sent - sent, time.thread_time() - own
        sizes = [file.stat().st_size for file in folder.glob("*.h5")]
        print(f"tiles: {found.seconds:.0f} s, {len(found.placements)} objects, primal {found.primal:.1f}")
        print(f"gap {found.gap:.1e}, {found.tiles} tiles, {len(sizes)} files of {sum(sizes) / 1e6:.0f} MB")
        print(f"a worker's peak {max(peaks.values()) / 1e9:.2f} GB; network {sent / 1e6:.0f} MB; serial {own:.2f} s")
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=16384)
    parser.add_argument("--templates", type=int, default=9)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--no-tiles", dest="tiles", action="store_false")
    args = parser.parse_args()
    f = scene(args.side, templates := ellipses(args.templates), args.seed)
    tiled = by_tiles(f, templates) if args.tiles else None
    if args.whole:
        started, whole = time.perf_counter(), cover(f, templates, MU)
        seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(
            f"whole: {seconds:.0f} s, {peak:.2f} GB, {len(whole.placements)} objects, primal {whole.relaxed.primal:.1f}"
        )
        if tiled:
            print(f"{len({*map(tuple, whole.placements)} - {*map(tuple, tiled.placements)})} of its placements differ")
