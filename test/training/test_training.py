import json
import resource
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from cdpr_ros import Estimator, read_frame
from cdpr_ros.cli.main import main
from cdpr_ros.core.errors import InputError
from cdpr_ros.datasets.examples import find_examples
from cdpr_ros.training.recipes import CompactRecipe
from cdpr_ros.training.sources import StoredSource
from cdpr_ros.training.tasks.compact import CompactTask
from cdpr_ros.training.trainer import train
from support.demo_bag import read_demo_frames

SMALL = CompactRecipe(steps=4, batch=2, width=64, height=48, save_every=2, pool=2, reuse=1)
FLAGS = ["--batch", "2", "--width", "64", "--height", "48"]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    return [frame.write(root / str(number), with_truth=True) for number, frame in enumerate(read_demo_frames())]


def log_of(run):
    return [json.loads(line) for line in (run / "losses.jsonl").read_text().splitlines()]


def test_training_lowers_the_loss_and_scores_held_out_frames(folders, tmp_path):
    command = ["train", "compact", str(folders[0]), "--validate", str(folders[1]), "--out", str(tmp_path), *FLAGS]
    assert main([*command, "--steps", "40", "--save-every", "20"]) == 0
    first, last = log_of(tmp_path)
    assert last["depth"] < 0.8 * first["depth"]
    assert last["normals"] < 0.9 * first["normals"]
    assert last["validation_glass_error_mm"] > 0
    assert (tmp_path / "validation/step_000040/frame_00000.jpg").exists()


def test_adapting_shows_the_error_before_and_after(folders, tmp_path, capsys):
    command = ["train", "compact", str(folders[0]), "--validate", str(folders[1]), "--out", str(tmp_path), *FLAGS]
    assert main([*command, "--start", "compact", "--steps", "1"]) == 0
    before, after = (line["validation_glass_error_mm"] for line in log_of(tmp_path))
    assert f"{before:.1f} mm before, {after:.1f} mm after" in capsys.readouterr().out


def test_validation_frames_are_never_trained_on(folders, tmp_path, capsys):
    assert (
        main(["train", "compact", str(folders[0].parent), "--validate", str(folders[1]), "--out", str(tmp_path)]) == 1
    )
    assert "among the training data" in capsys.readouterr().err


def test_the_raw_format_reaches_the_frames(folders, tmp_path):
    for name, angles in (("default", ""), ("sony", "--angles 90 45 135 0"), ("other", "--angles 0 135 45 90")):
        command = ["train", "compact", str(folders[0]), "--out", str(tmp_path / name), "--start", "compact"]
        assert main([*command, "--steps", "1", *FLAGS, *angles.split()]) == 0
    assert log_of(tmp_path / "default") == log_of(tmp_path / "sony") != log_of(tmp_path / "other")


def test_a_full_disk_keeps_the_last_save_and_a_truncated_one_is_named(folders, tmp_path, capsys):
    command = ["train", "compact", str(folders[0]), "--out", str(tmp_path), *FLAGS, "--steps"]
    assert main([*command, "1"]) == 0
    saved, limits = (tmp_path / "training_state.pt").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(saved) // 2, limits[1]))
    try:
        assert main([*command, "2"]) == 1
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "free some disk space" in capsys.readouterr().err
    assert (tmp_path / "training_state.pt").read_bytes() == saved

    (tmp_path / "training_state.pt").write_bytes(saved[: len(saved) // 2])
    assert main([*command, "2"]) == 1
    assert "is damaged" in capsys.readouterr().err


def test_fine_tuning_starts_where_the_bundled_model_is(compact, folders, tmp_path):
    pytest.importorskip("numba")
    (tmp_path / "scenes.yaml").write_text("scenes: 1\nwidth: 64\nheight: 48\n")
    command = [
        "train",
        "compact",
        str(folders[0]),
        "--render",
        str(tmp_path / "scenes.yaml"),
        "--out",
        str(tmp_path / "run"),
    ]
    assert main([*command, "--start", "compact", "--steps", "1", "--no-polarization", *FLAGS]) == 0
    frame = read_frame(folders[1])
    tuned = Estimator(model=tmp_path / "run", resolution=320).estimate(frame)
    assert np.corrcoef(tuned.relative_depth.ravel(), compact.estimate(frame).relative_depth.ravel())[0, 1] > 0.9
    assert tuned.gate is None


class Interrupted(CompactTask):
    steps = 0

    def losses(self, *arguments):
        self.steps += 1
        if self.steps == 4:
            raise KeyboardInterrupt
        return super().losses(*arguments)


def test_an_interrupted_run_ends_where_an_unbroken_one_does(folders, tmp_path):
    sources = [StoredSource(find_examples(folders))]
    train(CompactTask(SMALL), sources, SMALL, tmp_path / "unbroken")
    with pytest.raises(KeyboardInterrupt):
        train(Interrupted(SMALL), sources, SMALL, tmp_path / "broken")
    task = CompactTask(SMALL)
    with pytest.raises(InputError, match="another seed"):
        train(task, sources, replace(SMALL, seed=1), tmp_path / "broken")
    train(task, sources, SMALL, tmp_path / "broken")
    torch.testing.assert_close(*(load_file(tmp_path / run / "model.safetensors") for run in ("unbroken", "broken")))


RECORDING_RUN = """
import os, sys, torch
from pathlib import Path
from cdpr_ros.training.tasks.compact import CompactTask
from cdpr_ros.training.recipes import CompactRecipe
from cdpr_ros.training.sources import StoredSource
from cdpr_ros.datasets.examples import find_examples
from cdpr_ros.training.trainer import train

class Recording(CompactTask):
    def losses(self, network, samples, rng):
        self.seen = samples.depth_m
        return super().losses(network, samples, rng)

data, out = map(Path, sys.argv[1:])
recipe = CompactRecipe(steps=2, batch=2, width=64, height=48, pool=1)
task = Recording(recipe)
start = task.network.head.weight.detach().clone()
train(task, [StoredSource(find_examples([data]))], recipe, out)
torch.save((task.seen, task.network.head.weight.detach() - start), out.parent / os.environ["RANK"])
"""


def test_two_processes_learn_one_model_from_different_frames(folders, tmp_path, launch_two):
    (tmp_path / "run.py").write_text(RECORDING_RUN)
    launch_two(tmp_path / "run.py", folders[0].parent, tmp_path / "run")
    (first_frames, first_change), (second_frames, second_change) = (torch.load(tmp_path / rank) for rank in "01")
    assert not torch.equal(first_frames, second_frames)
    assert first_change.any()
    assert torch.equal(first_change, second_change)
    assert [entry["step"] for entry in log_of(tmp_path / "run")] == [2]
