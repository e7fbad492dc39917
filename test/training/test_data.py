import itertools
import json
from typing import NamedTuple

import cv2
import numpy as np
import pytest
import torch

from cdpr_ros.cli.main import main
from cdpr_ros.core.errors import InputError
from cdpr_ros.datasets.examples import find_examples
from cdpr_ros.datasets.pictures import find_pictures
from cdpr_ros.training.pool import batches
from cdpr_ros.training.recipes import TrainRecipe
from cdpr_ros.training.sources import StoredSource, read_sample

AOLP_DEG, DOLP = 30, 0.4
DEPTH_MM = np.tile(np.linspace(500, 2000, 64).astype(np.uint16), (48, 1))


def write(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), pixels)


def check(example, range_m):
    sample = read_sample(example, (48, 64))
    expected = DOLP * np.array([np.cos(np.radians(2 * AOLP_DEG)), np.sin(np.radians(2 * AOLP_DEG))])
    assert sample.polarized[0, :, 20, 20].tolist() == pytest.approx(expected, abs=0.01)
    assert np.allclose(sample.depth_m[0, 0], np.where(range_m * 1000 >= DEPTH_MM, DEPTH_MM / 1000, 0))


@pytest.fixture
def listed(tmp_path):
    maps = {
        "rgb": np.full((48, 64, 3), 120),
        "aolp": np.full((48, 64), AOLP_DEG / 180 * 255),
        "dolp": np.full((48, 64), DOLP * 255),
    }
    for name, values in maps.items():
        write(tmp_path / f"root/val/0_{name}.png", values.round().astype(np.uint8))
    write(tmp_path / "root/val/0_depth.png", DEPTH_MM)
    line = " ".join(f"val/0_{name}.png" for name in ("rgb", "depth", "aolp", "dolp"))
    (tmp_path / "list.txt").write_bytes(f"\ufeff{line} \r\n\r\n".encode())
    (tmp_path / "set.yaml").write_text("list: list.txt\nroot: root\nmax_depth_m: 1\n")
    return tmp_path


def test_the_authors_list_is_read_as_windows_saves_it(listed):
    check(*find_examples([listed / "set.yaml"]), range_m=1)
    with pytest.raises(InputError, match=r"0_rgb\.png is missing.*root"):
        find_examples([listed / "list.txt"])
    (listed / "list.txt").write_text("a.png b.png\n")
    with pytest.raises(InputError, match=r"line 1 .* four files"):
        find_examples([listed / "set.yaml"])


def test_frames_without_a_calibration_or_a_mask_are_scored_but_do_not_train_compact(listed, capsys):
    data, out = str(listed / "set.yaml"), listed / "out"
    assert main(["eval", data, "--model", "compact", "--noise", "0.1", "--out", str(out)]) == 0
    assert list(json.loads((out / "scores.json").read_text())["mean"]["fitted"]) == ["all"]
    assert main(["train", "compact", data, "--out", str(listed / "model")]) == 1
    assert "material.png" in capsys.readouterr().err


def test_raw_hammer_has_its_angles_in_quadrants(tmp_path):
    malus = 100 * (1 + DOLP * np.cos(2 * np.radians(np.array([[0, 45], [90, 135]]) - AOLP_DEG)))
    quadrants = np.kron(malus, np.ones((48, 64)))[..., None] * [0.8, 1, 1.2]
    write(tmp_path / "scene2_traj1_1/polarization/pol/000007.png", quadrants.round().astype(np.uint8))
    write(tmp_path / "scene2_traj1_1/polarization/_gt/000007.png", DEPTH_MM)
    check(*find_examples([tmp_path]), range_m=1.5)


def test_a_damaged_frame_is_named_and_replaced(listed, capsys):
    [good] = find_examples([listed / "set.yaml"])
    write(listed / "hammer/pol/0.png", np.zeros((96, 128, 3), np.uint8))
    source = StoredSource([good, *find_examples([listed / "hammer"])])
    first, second = source.samples([0, 1], (48, 64), torch.device("cpu"))
    assert torch.equal(first.depth_m, second.depth_m)
    assert "_gt/0.png" in capsys.readouterr().err


class Numbers(NamedTuple):
    value: torch.Tensor


class Counting:
    def __init__(self, first):
        self._first = first

    def __len__(self):
        return 50

    def samples(self, indices, *_):
        return (Numbers(torch.tensor([self._first + index])) for index in indices)


def test_data_sets_are_drawn_in_their_shares_and_a_run_continues_where_it_was():
    def drawn(first, count):
        stream = batches([Counting(0), Counting(100)], [9, 1], TrainRecipe(batch=2, pool=20, reuse=1), first)
        return torch.cat([batch.value for batch in itertools.islice(stream, count)])

    unbroken = drawn(0, 250)
    assert (unbroken >= 100).sum() == pytest.approx(50, abs=1)
    assert len(unbroken.unique()) >= 95
    assert torch.equal(drawn(103, 147), unbroken[206:])


def test_a_data_set_may_be_made_of_links(tmp_path):
    for folder in ("store/a", "store/b", "split/c", "split/.unfinished"):
        write(tmp_path / folder / "depth.png", DEPTH_MM)
    (tmp_path / "split/a").symlink_to(tmp_path / "store/a")
    (tmp_path / "split/loop").symlink_to(tmp_path / "split")
    assert [example.path.name for example in find_examples([tmp_path / "split"])] == ["a", "c"]


def test_a_frame_folder_of_angle_images_is_one_picture(tmp_path):
    for name in ("angle_0", "angle_45", "angle_90", "angle_135", "sensor_depth"):
        write(tmp_path / f"frame/{name}.png", DEPTH_MM)
    assert find_pictures(tmp_path) == [tmp_path / "frame"]
