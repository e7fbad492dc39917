import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from cdpr_ros import Estimator
from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import ModelError
from cdpr_ros.core.resampling import resize_nearest
from cdpr_ros.frame import Frame, Mosaic
from cdpr_ros.geometry.normal_integration import refine_depth_with_normals
from cdpr_ros.models.augmentation import averaged, predict_mirrored
from cdpr_ros.models.compact.checkpoint import BUNDLED, load_network, save_network
from cdpr_ros.models.compact.inputs import network_input
from cdpr_ros.models.compact.model import CompactModel
from cdpr_ros.models.interface import ModelInput
from cdpr_ros.models.runtime import Runtime
from cdpr_ros.models.storage import load_weights, quantized, save_model
from cdpr_ros.polarization.image import decode
from cdpr_ros.polarization.stokes import encode_polarization
from support import format_2

CPU = torch.device("cpu")


def test_the_bundled_weights_are_small():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) <= 25e6


@torch.inference_mode()
def test_the_network_folded_for_inference_is_the_one_that_was_trained(demo):
    size = (240, 320)  # the training size, at which relief is not rescaled
    image = decode(demo.frame.picture, size, "auto", CPU).resized(size)
    network, _ = load_network(BUNDLED)
    rays = demo.camera.resized(*size).rays()[None]
    plane, sensor_m = torch.tensor(demo.table_plane), resize_nearest(torch.tensor(demo.sensor_mm / 1e3).float(), size)
    encoding = encode_polarization(image.stokes)[None]
    trained = network.eval()(
        network_input(image.rgb[None], encoding, torch.ones(1), rays, plane[None], sensor_m[None, None])
    )
    model = CompactModel(BUNDLED, Runtime(CPU, torch.float32))
    folded = model.predict(ModelInput(image, demo.camera, plane, sensor_m), size)
    assert torch.allclose(folded.normals, trained.normals[0], atol=1e-3)
    assert torch.allclose(folded.relative_depth.log(), trained.log_depth[0, 0] - trained.log_depth.max(), atol=1e-4)


def test_half_precision_moves_glass_by_about_a_millimetre_and_makes_no_steps(demo):
    exact, half = (Estimator(model="compact", precision=kind).estimate(demo.frame) for kind in ("float32", "bfloat16"))
    assert np.median(np.abs(exact.depth - half.depth)[demo.glass]) < 0.0015
    assert len(np.unique(half.relative_depth)) > 100_000


def test_a_cached_backbone_needs_no_network(compact, demo, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert np.array_equal(Estimator(model="compact").estimate(demo.frame).depth, compact.estimate(demo.frame).depth)


def test_a_model_that_cannot_be_downloaded_names_the_fix(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(ModelError, match=r"cannot download RongJia1/CDPR-checkpoint.*network"):
        Estimator(model="cdpr")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("model.safetensors", "cut short", "cannot load"), ("config.json", '{"format_version": 99}', "update")],
)
def test_a_damaged_or_newer_model_is_refused(tmp_path, name, content, cause):
    folder = shutil.copytree(BUNDLED, tmp_path / "model")
    (folder / name).write_text(content)
    with pytest.raises(ModelError, match=cause):
        Estimator(model=folder)


@pytest.mark.parametrize("name", ["compat", "/no/such/folder"])
def test_an_unknown_model_lists_the_known_ones(name):
    with pytest.raises(ModelError, match="compact, cdpr"):
        Estimator(model=name)


def test_a_users_model_is_saved_exactly_and_int8_is_within_half_a_percent_of_each_row(tmp_path):
    network, config = load_network(BUNDLED)
    weight = network.prior[0].weight.detach().normal_()
    save_network(tmp_path, network, config)
    assert torch.equal(load_network(tmp_path)[0].prior[0].weight, weight)
    save_model(tmp_path, config, quantized(load_weights(tmp_path)))
    assert 0 < (load_network(tmp_path)[0].prior[0].weight - weight).abs().max() <= weight.abs().max() / 253


@pytest.mark.parametrize("has_checksum", [True, False])
@pytest.mark.parametrize("megabyte", [0.1, 3, 9])
def test_weights_with_a_hole_are_refused(tmp_path, has_checksum, megabyte):
    save_network(tmp_path, *load_network(BUNDLED))
    if not has_checksum:  # as format 2 was written
        save_file(quantized(load_weights(tmp_path)), tmp_path / "model.safetensors")
    with (tmp_path / "model.safetensors").open("r+b") as file:
        file.seek(round(megabyte * 1e6))
        file.write(bytes(10**6))
    with pytest.raises(ModelError, match="damaged"):
        Estimator(model=tmp_path)


def test_a_checkpoint_in_format_2_gives_what_it_gave_in_the_release_that_wrote_it(tmp_path):
    stored = Path(__file__).parents[1] / "data" / "compact_format_2"
    format_2.write_checkpoint(tmp_path, json.loads((stored / "layout.json").read_text()))
    estimator = Estimator(model=tmp_path, precision="float32", output_size="32")
    estimate = estimator.estimate(Frame(Mosaic(format_2.mosaic())))
    for name, expected in np.load(stored / "outputs.npz").items():
        assert np.ptp(expected) > 0.001
        assert np.abs(getattr(estimate, name) - expected).max() < 0.02 * np.ptp(expected)


def test_no_step_leaves_the_device_or_waits_for_it():
    """The meta device holds no values, so reading one or mixing in a CPU tensor is an error."""
    meta = torch.device("meta")
    image = decode(Mosaic(np.full((192, 256), 100, np.uint8), "rggb"), (96, 128), "auto", meta)
    model = CompactModel(BUNDLED, Runtime(meta, torch.float16))
    inputs = ModelInput(image, Camera.centred(256, 192, 200), None, torch.ones(96, 128, device=meta))
    prediction = averaged([model.predict(inputs, (96, 128)), predict_mirrored(model, inputs, (96, 128))])
    assert (prediction.normals.device, prediction.normals.dtype) == (meta, torch.float32)
    maps = prediction.relative_depth, prediction.normals, prediction.uncertainty
    assert refine_depth_with_normals(*maps, Camera.centred(128, 96, 100)).device == meta
