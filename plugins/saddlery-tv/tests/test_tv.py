import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image
from scipy import ndimage
from skimage import data, metrics, restoration

from saddlery import InputError, create_backend, create_problem, solve
from saddlery.cli import main
from saddlery_tv.pictures import gaussian
from saddlery_tv.solver import squared_norm

CLEAN = data.camera()[100:196, 200:296] / 255
NOISE = np.random.default_rng(0).normal(size=CLEAN.shape)
BLURRED = ndimage.gaussian_filter(data.camera() / 255, 1.5)[100:196, 200:296] + 0.005 * NOISE
DISK = np.hypot(*np.ogrid[-48:48, -48:48]) < 30
PROBLEMS = {"denoising": (CLEAN, 0.1), "deblurring": (BLURRED, gaussian(1.5), 1e-3), "two-phase": (CLEAN, 0.2)}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saddlery(line, code=0):
    done = CliRunner().invoke(main, [*line.split(), "--json"], catch_exceptions=False)
    assert done.exit_code == code, done.output
    return json.loads(done.stdout) if code in (0, 3) else done.output


def psnr(image):
    return metrics.peak_signal_noise_ratio(CLEAN, image, data_range=1)


def test_denoising_agrees_with_scikit_image_on_each_channel():
    image = np.stack([CLEAN + 0.1 * NOISE, 1 - CLEAN])[:, :32, :40]
    expected = restoration.denoise_tv_chambolle(image, 0.1, eps=0, max_num_iter=3000, channel_axis=0)
    np.testing.assert_allclose(solve(create_problem("denoising", image, 0.1), tol=1e-6).x, expected, atol=2e-3)


@pytest.mark.parametrize("name", PROBLEMS)
def test_opencl_runs_it_without_the_host(name, monkeypatch):
    problem, backend = create_problem(name, *PROBLEMS[name]), create_backend("opencl")
    monkeypatch.delattr(backend, "host")
    assert solve(problem, backend=backend, tol=1e-3).primal == pytest.approx(solve(problem, tol=1e-3).primal, rel=1e-3)


@pytest.mark.parametrize("weight", [1e-4, 3e-3])
def test_deblurring_takes_far_fewer_iterations_than_halpern(weight):
    problem = create_problem("deblurring", BLURRED[:32, :32], gaussian(1.5), weight)
    own, other = solve(problem), solve(problem, "halpern")
    assert own.solver == "relaxed"
    assert 1.5 * own.iterations < other.iterations
    assert max(own.dual, other.dual) <= min(own.primal, other.primal)


def test_deblurring_converges_under_a_weight_that_flattens_the_image():
    problem = create_problem("deblurring", BLURRED[:24, :24] / 1000, np.ones((5, 5)), 1.0)
    assert solve(problem, max_iterations=10_000).status == "converged"


@pytest.mark.parametrize("kernel", [gaussian(1.5), np.ones((1, 1)), np.eye(4), np.array([[1.0, 0, 1]])], ids=range(4))
def test_the_bound_on_the_norm_is_true_and_tight(kernel):
    K = create_problem("deblurring", CLEAN[:20, :20], kernel, 1).K
    matrix = K.to_sparse()
    exact = np.linalg.eigvalsh((matrix.T @ matrix).toarray())[-1]
    assert exact <= squared_norm(K.operators[0].kernel, K.operators[1].factor) <= 1.05 * exact


@pytest.mark.parametrize("scale", [1, 4000])
def test_denoise_and_deblur_bring_the_picture_closer(scale):
    for command, image, gain in ("denoise", CLEAN + 0.1 * NOISE, 5), ("deblur --sigma 1.5", BLURRED, 3):
        tifffile.imwrite("in.tif", scale * image)
        assert psnr(tifffile.imread(saddlery(f"{command} in.tif")["values"]) / scale) > psnr(image) + gain


def test_a_kernel_file_is_a_picture_of_a_point():
    kernel = np.zeros((5, 7))
    kernel[2, 3:] = 1, 1, 0.5, 0.5
    tifffile.imwrite("kernel.tif", kernel)
    tifffile.imwrite("in.tif", blurred := ndimage.convolve(CLEAN, kernel / 3, mode="nearest"))
    assert psnr(tifffile.imread(saddlery("deblur in.tif --kernel kernel.tif")["values"])) > psnr(blurred) + 5


def test_two_phase_finds_a_disk_that_no_threshold_does():
    tifffile.imwrite("in.tif", DISK + 0.6 * NOISE)
    assert np.mean((np.asarray(Image.open(saddlery("two-phase in.tif")["mask"])) > 0) != DISK) < 0.01


@pytest.mark.parametrize("command", ["denoise", "deblur --sigma 1", "two-phase"])
@pytest.mark.parametrize("image", [np.full((9, 8), 77), np.array([[5]]), data.coffee()[:20, :1]], ids=range(3))
def test_blank_and_tiny_pictures(command, image):
    Image.fromarray(image.astype(np.uint8)).save("in.png")
    summary = saddlery(f"{command} in.png")
    with Image.open(summary.get("picture") or summary["mask"]) as written:
        assert written.size == image.shape[1::-1]


@pytest.mark.filterwarnings("ignore::saddlery.ConvergenceWarning")
@pytest.mark.parametrize("command", ["denoise", "deblur --sigma 1", "two-phase"])
def test_a_resumed_command_writes_the_same_files(command):
    Image.fromarray(data.coffee()[100:140, 200:250]).save("in.png")
    saddlery(f"{command} in.png --out whole")
    saddlery(f"{command} in.png --out parts --time-limit 0 --checkpoint run.h5", code=3)
    Path("in.png").unlink()
    saddlery("resume run.h5")
    whole, parts = ({path.name: path.read_bytes() for path in Path(out).iterdir()} for out in ("whole", "parts"))
    assert whole == parts


def test_bad_input():
    assert "either --sigma or --kernel" in saddlery("deblur --sample text", code=2)
    assert "must differ" in saddlery("two-phase --sample text --means 3 3", code=2)
    with pytest.raises(InputError, match="negative"):
        create_problem("deblurring", CLEAN, -np.ones((3, 3)), 0.1)
    with pytest.raises(InputError, match="weight"):
        create_problem("denoising", CLEAN, 0)


@pytest.mark.parametrize("option", ["denoise --weight", "deblur --sigma", "two-phase --means 0"])
@pytest.mark.parametrize("value", ["nan", "inf", "1e300", "-1e300"])
def test_an_absurd_number_is_refused_by_its_options_name(option, value):
    assert f"Invalid value for '{option.split()[1]}'" in saddlery(f"{option} {value}", code=2)


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_weight_far_above_the_contrast_is_refused(name):
    with pytest.raises(InputError, match="the weight over the image's contrast"):
        create_problem(name, *PROBLEMS[name][:-1], 1e20)


def test_a_kernel_costs_only_within_its_black_rim():
    point = np.random.default_rng(0).random((5, 7))
    blurs = [create_problem("deblurring", CLEAN, np.pad(point, rim), 0.1).K.operators[0] for rim in (0, 30)]
    np.testing.assert_allclose(blurs[0].kernel, blurs[1].kernel)
    with pytest.raises(InputError, match="from 1 to 1,681; got 2025"):
        create_problem("deblurring", CLEAN, np.tri(45), 0.1)
