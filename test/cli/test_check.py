import cv2
import numpy as np
import pytest

from cdpr_ros.cli.main import main
from cdpr_ros.io.files.images import read_image
from support.analytic import mosaic_by_malus
from support.demo_bag import BAG
from support.raw import tiles


def check(pixels, tmp_path, capsys, *flags):
    cv2.imwrite(str(tmp_path / "frame.png"), pixels)
    return main(["check", str(tmp_path / "frame.png"), *flags]), capsys.readouterr().out


def test_a_good_bag_has_no_problem(capsys):
    assert main(["check", str(BAG)]) == 0
    assert "colour sensor" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda raw: cv2.resize(raw, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), "no trace of a polarizer"),
        (tiles, "raw_form"),
        (lambda raw: cv2.multiply(raw, 8), "shorten the exposure"),
        (lambda raw: raw // 64, "add light"),
    ],
    ids=["binned", "tiles", "bright", "dark"],
)
def test_what_went_wrong_with_a_real_frame_is_named(data, tmp_path, capsys, damage, cause):
    status, text = check(damage(read_image(data / "raw" / "mono_fruit.png")), tmp_path, capsys)
    assert status == 1
    assert cause in text


def test_a_known_polarizer_shows_a_window_that_is_one_pixel_off(tmp_path, capsys):
    pixels = mosaic_by_malus(np.full((64, 66), 100.0), 30, 0.9).astype(np.uint8)[:, 1:-1]
    status, text = check(pixels, tmp_path, capsys, "--polarizer-deg", "30")
    assert status == 1
    assert "reads 105" in text
    assert check(pixels, tmp_path, capsys, "--polarizer-deg", "30", "--roi-offset", "1", "0")[0] == 0
