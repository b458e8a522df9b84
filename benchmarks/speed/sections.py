"""Everything that run.py measures, in the order of the page. To time one more feature, add an entry."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from speed import calls, inputs, peers, studies
from speed.kinds import SIZES, USUAL, Feature, Peer, Study, three

PHOTO_SIZES = three((120, 160), (320, 480), (960, 1600))
SLOW = 120
"""The limit of a slow peer that stops by itself."""


def _arguments(name: str, suffix: str, flags: tuple[str, ...], given: Any, folder: Path) -> list[str]:
    return [name, inputs.saved(given.image, folder / f"image.{suffix}"), *(flag.format(given) for flag in flags)]


def _on_image(name: str, suffix: str, *flags: str) -> Callable[[Any, Path], list[str]]:
    """A command on the input's image. In a flag, {0} is the input."""
    return partial(_arguments, name, suffix, flags)


SECTIONS: dict[str, Feature | Study] = {
    "scenes": Feature(
        "The covering scenes",
        "`cover`, rounding included, on the noisy overlapping shapes and the horse of `benchmarks/scenes.py`, to a gap "
        "of 1e-4, or 1e-3 for `dense` and `horse`. A sweep is one A x and one Aᵀv over all columns by float32 FFT on "
        "all cores, which is one iteration of the published method. The seed only turns the horse.",
        inputs.named_scene,
        {name: name for name in inputs.GAPS},
        calls.cover,
        peers={"sweep": Peer(peers.sweep, None, rival=False)},
    ),
    "solvers": Feature(
        "Other solvers",
        "The scene `mid`, to a gap of 1e-4. HiGHS and PDLP get the linear program without the background's rows and "
        "the columns that can never help, and building it is not counted. HiGHS runs its dual simplex method without "
        "presolve, which is faster here than its defaults and than its interior-point method stopped at 1e-4; that "
        "method has no feasible point before the optimum. PDLP runs on all cores and stops by its own test at 1e-4.",
        inputs.named_scene,
        {"mid": "mid"},
        calls.cover,
        peers={
            "HiGHS": Peer(peers.highs, None, SLOW),
            "PDLP": Peer(peers.pdlp, None, SLOW),
            **{
                f"Saddlery's `{name}`": Peer(partial(calls.cover, backend="auto", solver=name), None, 10, rival=False)
                for name in ("halpern", "fpd")
            },
        },
        backends=["auto"],
        tiny="small",
    ),
    "paper": Study(
        "The paper's comparison",
        "One run of [`compare`](comparing.md) on the Figure 4 scene, on `scipy`, to a gap of 1e-4 within 3 seconds.",
        ["Solver", "Status", "Iterations", "Gap", "Seconds", "Set-up"],
        studies.figure_4,
        {"figure4": 3.0},
        0.1,
        default=True,
    ),
    "first": Study(
        "The first run",
        "Commands with an empty cache of kernels, as after installing, and then the least of three more runs.",
        ["Command", "Backend", "Libraries compiled", "First run, seconds", "Later runs"],
        studies.first_run,
        {USUAL: 512},
        100,
        default=True,
    ),
    "cover": Feature(
        "`cover`",
        "Masks like the scene `disks`, with 150 objects in the usual size. The command gets the mask as `--foreground` "
        "and the nine templates as files.",
        inputs.disks,
        three(160, 512, 1619),
        calls.cover,
        calls.cover_command,
    ),
    "memory": Feature(
        "A large mask",
        "Plain `cover` in one process, with one disc or ellipse for each 4,000 pixels and 3% of the pixels flipped.",
        inputs.ellipses,
        {"large": (4096, 100)},
        calls.cover,
        backends=["auto"],
        tiny=(200, 100),
    ),
    "objects": Feature(
        "`find_objects`",
        "Noisy overlapping discs of uneven brightness, about 28 pixels wide, with no hints. The watershed is on the "
        "distance transform, and is told the diameter. [Finding objects](objects.md#scores) has scores on real images.",
        inputs.balls,
        three((160, 160), (512, 512), (1619, 1619)),
        calls.objects,
        _on_image("cover", "png"),
        {"Watershed": Peer(peers.watershed, SIZES[1:])},
        calls.f1,
    ),
    "volumes": Feature(
        "`find_objects` in 3-D",
        "Likewise, with balls about 22 voxels wide.",
        inputs.balls,
        three((48,) * 3, (96,) * 3, (207,) * 3),
        calls.objects,
        _on_image("cover", "tif", "--volume"),
        {"Watershed": Peer(peers.watershed)},
        calls.f1,
    ),
    "learn": Feature(
        "`learn_templates`",
        "Four unknown shapes, in noisy masks with 30 objects each. SPORCO's `ConvBPDNDictLearn` has six filters, and a "
        "start and penalties that were the best of ten settings. It is timed to its best iteration of 150, and the "
        "truth chooses that iteration and its threshold.",
        inputs.planted,
        three(1, 3, 30),
        calls.learn,
        calls.learn_command,
        {"SPORCO": Peer(peers.sporco, limit=SLOW)},
        calls.iou,
    ),
    "segment": Feature(
        "`segment`",
        "From a mosaic to labels. A large image is [solved at a smaller size](segmentation.md).",
        inputs.mosaic,
        PHOTO_SIZES,
        calls.segment,
        _on_image("segment", "png"),
        {"scikit-image's SLIC and normalised cut": Peer(peers.slic_and_cut)},
    ),
    "embed": Feature(
        "`embed`",
        "From a graph to eight clusters. The graph joins each point to ten neighbours, among points from eight "
        "Gaussians in ten dimensions. scikit-learn's spectral clustering gets the same graph.",
        inputs.clusters,
        three(200, 2000, 20_000),
        calls.embed,
        peers={
            "Spectral, ARPACK": Peer(partial(peers.spectral, eigen_solver="arpack")),
            "Spectral, LOBPCG": Peer(partial(peers.spectral, eigen_solver="lobpcg"), SIZES[1:]),
        },
        score=calls.rand_index,
    ),
    "contours": Feature(
        "`hierarchy`",
        "From a mosaic to one level's regions. A large image is [worked on at a smaller size](contours.md#limits).",
        inputs.mosaic,
        PHOTO_SIZES,
        calls.contours,
        _on_image("contours", "png"),
        tiny=(48, 64),
    ),
    "flatten": Feature(
        "`flatten`",
        "A mosaic, to a gap of 1e-3. A large image is [solved at a smaller size](flattening.md). Split Bregman has the "
        "same objective, one CHOLMOD factorisation for all channels, and the best of 15 settings on a crop. Its "
        "clock stops one iteration before it reaches Saddlery's objective.",
        inputs.mosaic,
        PHOTO_SIZES,
        calls.flatten,
        _on_image("flatten", "png"),
        {"Split Bregman": Peer(partial(peers.split_bregman, pairs=4), limit=SLOW)},
        tiny=(48, 64),
    ),
    "intrinsic": Feature(
        "`intrinsic`",
        "The same mosaics, flattening included.",
        inputs.mosaic,
        PHOTO_SIZES,
        calls.intrinsic,
        _on_image("intrinsic", "png"),
        tiny=(48, 64),
    ),
    "denoise": Feature(
        "Denoising",
        "saddlery-tv on a grey mosaic with noise of 0.1 and a weight of 0.1, to a gap of 1e-4. Each peer is timed on "
        "iterations that still fall short of Saddlery's objective.",
        inputs.noisy,
        PHOTO_SIZES,
        calls.denoise,
        _on_image("denoise", "tif", "--weight={0.weight}"),
        {
            "PyProximal's `PrimalDual`": Peer(peers.primal_dual, limit=SLOW),
            "PyProximal's `TV.prox`": Peer(peers.tv_prox, limit=SLOW),
            "scikit-image's `denoise_tv_chambolle`": Peer(peers.chambolle, limit=SLOW),
        },
    ),
    "deblur": Feature(
        "Deblurring",
        "saddlery-tv on a grey mosaic with a Gaussian blur of 1.5 pixels, noise of 0.02 and a weight of 0.002, to a "
        "gap of 1e-4.",
        inputs.blurred,
        three((64, 64), (160, 320), (640, 800)),
        calls.deblur,
        _on_image("deblur", "tif", "--weight={0.weight}", "--sigma={0.sigma}"),
    ),
    "step": Feature(
        "A general solver's step",
        "One `halpern` iteration of denoising: a tenth of ten iterations and one check of the gap. The usual "
        "size fits in the processor's cache and the largest does not.",
        inputs.noisy,
        three((160, 160), (512, 512), (1619, 1619)),
        calls.step,
        stoppable=False,
    ),
    "lasso": Feature(
        "A lasso",
        "`solve` with a dense Gaussian matrix and a tenth of the weight that gives zero, to a gap of 1e-4.",
        inputs.regression,
        three((100, 500), (400, 5000), (1265, 15_810)),
        calls.lasso,
        peers={"scikit-learn's `Lasso`": Peer(peers.coordinate_descent, SIZES[1:])},
        score=calls.lasso_objective,
    ),
    "methods": Feature(
        "The other contour methods",
        "`hierarchy` with its default, `trained`, and with each other method.",
        inputs.mosaic,
        {USUAL: PHOTO_SIZES[USUAL]},
        calls.contours,
        peers={
            f"`{name}`": Peer(partial(calls.contours, backend="auto", method=name), rival=False)
            for name in ("multiscale", "pfe", "gpb", "mpb")
        },
        backends=["auto"],
        tiny=(48, 64),
        default=False,
    ),
    "window": Feature(
        "`flatten` with the whole window",
        "As above, with `pairs=60`.",
        inputs.mosaic,
        {USUAL: PHOTO_SIZES[USUAL]},
        partial(calls.flatten, pairs=60),
        peers={"Split Bregman": Peer(partial(peers.split_bregman, pairs=60), limit=3 * SLOW)},
        backends=["auto"],
        tiny=(48, 64),
        default=False,
    ),
    "published": Feature(
        "The published embedding solver",
        "`segment` against `bregman` on pixels, with CHOLMOD. The colour affinity is the published one, and `borders` "
        "has a twentieth of its pairs.",
        inputs.mosaic,
        {USUAL: PHOTO_SIZES[USUAL]},
        calls.segment,
        peers={
            f"`bregman`, {name}": Peer(
                partial(calls.segment, backend="auto", solver="bregman", affinity=name), limit=600
            )
            for name in ("borders", "colour")
        },
        backends=["auto"],
        tiny=(48, 64),
        default=False,
    ),
    "pursuit": Study(
        "`pursuit` against `bregman`",
        "Mosaics shrunk to 6,000 pixels, with the colour affinity and the same start for both. The goal is the energy "
        "of `bregman`'s orthonormalised result.",
        ["Mosaic", "`bregman`, seconds", "`pursuit` is there so many times sooner", "Its last energy over the goal"],
        studies.pursuit,
        {USUAL: PHOTO_SIZES[USUAL]},
        (20, 30),
    ),
    "checkpoints": Study(
        "Checkpoints",
        "The time spent saving at the default interval, the first and the last save included, as a share of the rest "
        "of the run.",
        ["Problem", "Solver", "Seconds", "File, MB", "Cost"],
        studies.checkpoint_cost,
        {"dense": ("working-set", 0, 60), "1024": ("halpern", 1024, 60), "2048": ("halpern", 2048, 60)},
        ("halpern", 64, 0.5),
    ),
    "cluster": Study(
        "Tiles on two workers",
        "[`cover_tiles`](cluster.md) on masks like the large one above, with two workers that are limited to 2 GB "
        "each. The whole solve is `cover` in one process, and its primal value is compared. Serial time is that of "
        "the calling thread.",
        [
            *("Input", "Objects", "Workers killed", "Seconds", "Gap", "The whole solve"),
            *("A worker's peak", "Written", "Network", "Serial time"),
        ],
        studies.tiles,
        {"3072": (3072, 9, True), "16384": (16_384, 9, False)},
        (400, 9, True),
    ),
}
