import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from saddlery_tv import commands


@pytest.mark.parametrize(
    ("command", "options"), [(commands.denoise, []), (commands.deblur, ["--sigma", "1"]), (commands.two_phase, [])]
)
def test_an_image_replaces_its_own_results_but_not_a_namesakes(command, options, tmp_path):
    out = tmp_path / "out"

    def run(seed):
        image = tmp_path / str(seed) / "scan.png"
        image.parent.mkdir(exist_ok=True)
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (12, 12), np.uint8)).save(image)
        result = CliRunner().invoke(command, [str(image), "--out", str(out), "--weight", "1", *options])
        assert result.exit_code == 0, result.output
        return {path.name: path.read_bytes() for path in out.glob("scan*")}

    first = run(0)
    assert run(0).keys() == first.keys()
    both = run(1)
    assert len(both) == 2 * len(first) > 0
    assert first.items() <= both.items()


def test_the_picture_of_a_four_bit_image_reaches_white(tmp_path):
    (path := tmp_path / "a.pgm").write_bytes(b"P5 16 16 15\n" + bytes(128) + bytes([15] * 128))
    assert CliRunner().invoke(commands.denoise, [str(path), "--out", str(tmp_path)]).exit_code == 0
    with Image.open(tmp_path / "a.pgm.denoised.png") as picture:
        assert picture.getextrema() == (0, 255)
