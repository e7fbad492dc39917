import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from cdpr_ros import Estimator, read_frame
from cdpr_ros.cli.main import main
from cdpr_ros.errors import InputError
from cdpr_ros.geometry.surfaces import normals_from_depth
from cdpr_ros.training import augmentation
from cdpr_ros.training.compact_task import CompactTask
from cdpr_ros.training.recipes import TrainRecipe
from cdpr_ros.training.samples import read_sample
from cdpr_ros.training.trainer import train
from support.analytic import tensor

SMALL = TrainRecipe(steps=4, batch=2, width=64, height=48, save_every=2)


@pytest.fixture(scope="module")
def folder(demo, tmp_path_factory):
    folder = demo.write(tmp_path_factory.mktemp("data") / "frame")
    normals = normals_from_depth(tensor(demo.truth_m), demo.camera.resized(*demo.truth_m.shape)).permute(1, 2, 0)
    cv2.imwrite(str(folder / "depth.png"), (demo.truth_m * 1e4).astype(np.uint16))
    cv2.imwrite(str(folder / "normals.png"), ((normals.numpy()[..., ::-1] + 1) * 127.5).round().astype(np.uint8))
    cv2.imwrite(str(folder / "material.png"), demo.glass.astype(np.uint8) * 255)
    return folder


def test_a_mirror_turns_thirty_degrees_into_a_hundred_and_fifty(folder):
    sample = read_sample(folder, (48, 64))
    at_30 = torch.tensor([0.5, 0.75**0.5])[:, None, None].expand(2, 48, 64)
    s1, s2 = augmentation.mirrored(replace(sample, polarized=at_30)).polarized
    assert np.allclose(np.degrees(np.arctan2(s2.numpy(), s1.numpy()) / 2) % 180, 150)


def test_mirroring_and_zooming_keep_depth_rays_and_normals_in_agreement(folder):
    sample = augmentation.zoomed(augmentation.mirrored(read_sample(folder, (384, 512))), 1.3, np.random.default_rng(0))
    down, right = torch.gradient(sample.rays * sample.depth_m, dim=(1, 2))
    cosine = torch.cosine_similarity(torch.linalg.cross(down, right, dim=0), sample.normals, dim=0)
    assert cosine[sample.glass[0] == 1].median() > 0.98


def test_training_lowers_the_loss_and_gives_a_model_that_loads(folder, tmp_path):
    flags = ["--steps", "60", "--save-every", "10", "--batch", "2", "--width", "64", "--height", "48"]
    assert main(["train", str(folder), "--out", str(tmp_path), *flags]) == 0
    first, *_, last = map(json.loads, (tmp_path / "losses.jsonl").read_text().splitlines())
    assert last["depth"] < 0.7 * first["depth"]
    assert last["normals"] < 0.8 * first["normals"]
    assert np.isfinite(Estimator(model=tmp_path).estimate(read_frame(folder)).relative_depth).all()


class Interrupted(CompactTask):
    def example(self, index):
        if index == 6:
            raise KeyboardInterrupt
        return super().example(index)


def test_an_interrupted_run_ends_where_an_unbroken_one_does(folder, tmp_path):
    train(CompactTask([folder], SMALL), SMALL, tmp_path / "unbroken")
    with pytest.raises(KeyboardInterrupt):
        train(Interrupted([folder], SMALL), SMALL, tmp_path / "broken")
    task = CompactTask([folder], SMALL)
    with pytest.raises(InputError, match="another seed"):
        train(task, replace(SMALL, seed=1), tmp_path / "broken")
    train(task, SMALL, tmp_path / "broken")
    torch.testing.assert_close(*(load_file(tmp_path / run / "model.safetensors") for run in ("unbroken", "broken")))
