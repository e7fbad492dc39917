import json
import shutil

import numpy as np
import pytest
import torch
from diffusers import UNet2DConditionModel
from safetensors.torch import load_file

from cdpr_ros import Estimator, read_frame
from cdpr_ros.cli.main import main
from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import ModelError
from cdpr_ros.datasets.examples import find_examples
from cdpr_ros.simulation.batch_rng import BatchRng
from cdpr_ros.simulation.hyperpol import PlainFrame, write_synthetic
from cdpr_ros.training.recipes import DiffusionRecipe
from cdpr_ros.training.sources import read_sample
from cdpr_ros.training.tasks.diffusion import DiffusionTask, multi_resolution_noise, target_images

CAMERA = Camera.centred(32, 32, 60)
TINY = ["--width", "32", "--height", "32", "--batch", "8"]


def write_walls(root, count, seed):
    """Plain grey walls that slope away upwards or sideways. Only their polarization tells how."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        azimuth = rng.uniform(0.15, np.pi - 0.15)
        normal = np.array([0.75 * np.cos(azimuth), -0.75 * np.sin(azimuth), -0.66])
        depth_m = -0.5 / np.tensordot(normal, CAMERA.rays().numpy(), 1)
        maps = np.full((32, 32, 3), 0.5), np.tile(normal, (32, 32, 1)), np.ones((32, 32), bool)
        write_synthetic(root / str(number), PlainFrame(*maps, CAMERA, depth_m), 0, rng)
    return root


def cdpr(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture(scope="module")
def walls(tmp_path_factory):
    root = tmp_path_factory.mktemp("walls")
    return write_walls(root / "train", 64, seed=0), write_walls(root / "held_out", 6, seed=1)


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory, walls):
    out = tmp_path_factory.mktemp("stand_in")
    flags = ["--steps", 80, "--learning-rate", 0.004, "--channels", 32, *TINY]
    assert cdpr("train", "stand-in", walls[0], "--out", out, *flags) == 0
    return out


def test_a_tiny_model_learns_depth_from_polarization(walls, stand_in, tmp_path):
    flags = ["--steps", 150, "--optimiser", "muon", "--learning-rate", 0.003, "--gate-rate", 0.001, *TINY]
    data = [walls[0], "--validate", walls[1], "--start", stand_in]
    assert cdpr("ablate", *data, "--fusions", "learned", "--out", tmp_path, *flags) == 0
    tables = json.loads((tmp_path / "scores.json").read_text())
    assert tables["fusion"]["learned"]["AbsRel"] < tables["fusion"]["mean map"]["AbsRel"] / 2
    assert tables["gate"]["learned"]["beta 0"] > 0.2

    [example, *_] = find_examples([walls[1]])
    frame, truth = example.read()
    estimate = Estimator(model=tmp_path / "learned").estimate(frame)
    assert np.corrcoef(estimate.relative_depth.ravel(), truth.depth_m.ravel())[0, 1] > 0.9


def test_a_normals_checkpoint_supplies_the_normals_and_never_depth(walls, stand_in, demo, compact, tmp_path):
    flags = ["--target", "normals", "--steps", 1, "--validate", walls[1], *TINY]
    assert cdpr("train", "diffusion", walls[0], "--start", stand_in, "--out", tmp_path, *flags) == 0
    assert json.loads((tmp_path / "losses.jsonl").read_text())["validation_normals_deg"] > 0
    estimate = Estimator(model="compact", normals_model=tmp_path).estimate(demo.frame)
    usual = compact.estimate(demo.frame)
    assert np.allclose(np.linalg.norm(estimate.normals, axis=-1), 1, atol=1e-3)
    assert np.abs(estimate.normals - usual.normals).mean() > 0.1
    assert np.allclose(estimate.relative_depth, usual.relative_depth)
    with pytest.raises(ModelError, match="gives normals"):
        Estimator(model=tmp_path)


def test_an_ablation_is_scored_but_cannot_get_onto_a_robot(walls, stand_in, tmp_path):
    data = [walls[0], "--validate", walls[1] / "0", "--start", stand_in, "--steps", 1, *TINY]
    assert cdpr("ablate", *data, "--fusions", "rgb", "early", "random", "--out", tmp_path) == 0
    noise = json.loads((tmp_path / "scores.json").read_text())["noise"]
    assert noise["rgb"]["beta 1"] == noise["rgb"]["beta 0"]
    assert noise["early"]["beta 1"] != noise["early"]["beta 0"]
    with pytest.raises(ModelError, match="is missing"):
        Estimator(model=tmp_path / "random")


def test_other_gate_designs_learn_and_are_scored_but_never_run_on_a_robot(walls, stand_in, tmp_path):
    designs, data = (
        ("mlp", "resnet-18", "u-net", "transformer"),
        [walls[0], "--validate", walls[1], "--start", stand_in],
    )
    assert cdpr("ablate", *data, "--steps", 1, *TINY, "--fusions", *designs, "--out", tmp_path) == 0
    gates = json.loads((tmp_path / "scores.json").read_text())["gate"]
    assert len({gates[design]["beta 0"] for design in designs}) == len(designs)
    with pytest.raises(ModelError, match="is missing"):
        Estimator(model=tmp_path / "u-net")


@pytest.fixture
def start(golden, tmp_path_factory):
    """With a scheduler file as old as Stable Diffusion 2's, which names neither the spacing nor the terminal SNR."""
    folder = shutil.copytree(golden / "checkpoint/depth/CDPR-CNN", tmp_path_factory.mktemp("start") / "model")
    config = json.loads((path := folder / "scheduler/scheduler_config.json").read_text())
    del config["timestep_spacing"], config["rescale_betas_zero_snr"]
    path.write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize(("schedule", "name"), [("trailing", "CDPR-CNNv1"), ("standard", "CDPR-CNN")])
def test_what_is_saved_has_the_authors_layout(walls, golden, start, tmp_path, schedule, name):
    theirs = golden / "checkpoint/depth" / name
    flags = ["--schedule", schedule, "--steps", 1, "--accumulate", 2, "--recompute", *TINY]
    assert cdpr("train", "diffusion", walls[0], "--start", start, "--out", tmp_path, *flags) == 0
    assert all((tmp_path / path.relative_to(theirs)).exists() for path in theirs.rglob("*"))
    ours, wanted = (json.loads((at / "scheduler/scheduler_config.json").read_text()) for at in (tmp_path, theirs))
    assert all(ours[key] == value for key, value in wanted.items() if not key.startswith("_"))

    assert json.loads((tmp_path / "model_index.json").read_text())["_class_name"] == "CDPRPipeline"

    def change(part, load=load_file):
        before, after = load(start / part), load(tmp_path / part)
        return max((after[key] - before[key]).abs().max() for key in before)

    # Adam's first step moves a weight by the learning rate.
    assert change("unet/diffusion_pytorch_model.safetensors") == pytest.approx(3e-5, rel=0.05)
    assert change("confidence_predictor.pth", torch.load) == pytest.approx(1e-4, rel=0.05)
    assert change("vae/diffusion_pytorch_model.safetensors") == 0
    assert Estimator(model=tmp_path, steps=2).estimate(read_frame(golden)).gate is not None


@torch.no_grad()
def test_stable_diffusions_first_layer_is_doubled_without_changing_its_answer(stand_in):
    doubled = DiffusionTask(DiffusionRecipe(start=str(stand_in))).network.unet.conv_in
    latent = torch.randn(1, 4, 8, 8)
    original = UNet2DConditionModel.from_pretrained(stand_in / "unet").conv_in
    torch.testing.assert_close(doubled(torch.cat([latent, latent], 1)), original(latent))


def test_depth_is_scaled_between_its_2_and_98_percent_quantiles_whatever_its_holes(walls):
    samples = read_sample(find_examples([walls[0]])[0], (32, 32))
    samples.depth_m.copy_(torch.linspace(1, 2, 1024).view(32, 32))[..., ::2] = 0
    image, known = target_images(samples, "depth")
    assert torch.allclose(image[:, :1][known > 0], ((samples.depth_m[known > 0] - 1.5) / 0.48).clamp(-1, 1), atol=0.005)


def test_noise_gains_coarse_layers_with_its_strength():
    like = torch.zeros(32, 4, 27, 27)
    white, coarse = (multi_resolution_noise(like, torch.tensor(strength), BatchRng(like, 0)) for strength in (0.0, 0.9))
    assert (white.std(), coarse.std()) == pytest.approx((1, 1))
    assert white.mean((2, 3)).std() == pytest.approx(1 / 27, rel=0.25)
    assert coarse.mean((2, 3)).std() > 0.3
