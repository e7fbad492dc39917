import shutil
from pathlib import PurePosixPath

import numpy as np
import pytest
import torch
from diffusers import AutoencoderTiny
from safetensors.torch import load_file, save_file

from cdpr_ros import Estimator, read_frame
from cdpr_ros.core.errors import ModelError
from cdpr_ros.frame import Developed, Frame
from cdpr_ros.models.diffusion.attention import use_chunked_attention
from cdpr_ros.models.diffusion.checkpoint import _load_strict, load_parts
from cdpr_ros.models.diffusion.ensemble import merge_samples
from cdpr_ros.models.diffusion.folding import fold_prompt, speed_up_group_norms
from cdpr_ros.models.diffusion.sampler import DiffusionSampler
from cdpr_ros.models.hub import needed_files

AS_RECORDED = {"seed": 7, "resolution": 0, "precision": "float32"}


@pytest.fixture
def checkpoint(golden, tmp_path):
    return shutil.copytree(golden / "checkpoint/depth/CDPR-CNNv1", tmp_path / "model")


def depth_error(estimate, golden, name="CDPR-CNNv1"):
    return np.abs(estimate.relative_depth - np.load(golden / f"{name}.relative_depth.npy"))


@pytest.mark.parametrize("name", ["CDPR-CNNv1", "CDPR-CNN"])
def test_the_authors_pipeline_is_reproduced(golden, name):
    estimate = Estimator(model=golden / "checkpoint/depth" / name, **AS_RECORDED).estimate(read_frame(golden))
    assert depth_error(estimate, golden, name).max() < 1e-3
    assert np.abs(estimate.gate[::8, ::8] - np.load(golden / f"{name}.gate.npy")).max() < 1e-3


def test_pickled_weights_load_too(golden, checkpoint):
    for part in ("unet", "vae"):
        weights = checkpoint / part / "diffusion_pytorch_model.safetensors"
        torch.save(load_file(weights), weights.with_suffix(".bin"))
        weights.unlink()
    assert depth_error(Estimator(model=checkpoint, **AS_RECORDED).estimate(read_frame(golden)), golden).max() < 1e-3


def test_half_precision_gives_nearly_the_same_depth_without_steps(golden, checkpoint):
    estimate = Estimator(model=checkpoint, **AS_RECORDED | {"precision": "bfloat16"}).estimate(read_frame(golden))
    assert depth_error(estimate, golden).mean() < 0.02
    assert len(np.unique(estimate.relative_depth)) > 0.9 * estimate.relative_depth.size


def test_a_single_sample_has_a_confidence_which_marks_clipped_depth(golden, checkpoint):
    path = checkpoint / "vae" / "diffusion_pytorch_model.safetensors"
    weights = {name: value.clone() for name, value in load_file(path).items()}
    weights["decoder.conv_out.weight"] *= 10
    save_file(weights, path)
    estimate = Estimator(model=checkpoint, **AS_RECORDED).estimate(read_frame(golden))
    depth, confidence = estimate.relative_depth, estimate.confidence
    assert confidence[(depth == 0) | (depth == 1)].max() < 0.05
    assert np.median(confidence[(depth > 0.01) & (depth < 0.99)]) > 0.2


def test_frames_do_not_affect_each_other_and_polarization_is_optional(golden, checkpoint):
    estimator, frame = Estimator(model=checkpoint, resolution=64, steps=2, ensemble=3), read_frame(golden)
    first = estimator.estimate(frame)
    plain = estimator.estimate(Frame(Developed(frame.picture.rgb)))
    assert plain.gate is None
    assert not np.allclose(plain.relative_depth, first.relative_depth, atol=1e-3)
    assert np.array_equal(estimator.estimate(frame).relative_depth, first.relative_depth)


def test_the_fast_preset_is_one_step_between_the_tiny_encoder_and_decoder(golden, checkpoint, tmp_path):
    torch.manual_seed(0)
    tiny = AutoencoderTiny()
    for layer in tiny.modules():
        if isinstance(layer, torch.nn.Conv2d):  # as initialised, its output hardly depends on its input
            layer.weight.data *= 1.6
    tiny.save_pretrained(tmp_path / "tiny")
    settings = {"preset": "fast", "tiny_autoencoder": tmp_path / "tiny"} | AS_RECORDED
    rgb = read_frame(golden).picture.rgb
    estimate = Estimator(model=checkpoint, **settings).estimate(Frame(Developed(rgb)))

    parts = load_parts(checkpoint)
    parts.scheduler.set_timesteps(1)
    with torch.no_grad():
        condition = tiny.encode(2 * torch.tensor(rgb).permute(2, 0, 1)[None] - 1).latents
        noise = torch.randn(condition.shape, generator=torch.Generator().manual_seed(7))
        predicted = parts.unet(torch.cat([condition, noise], 1), 999, parts.empty_prompt).sample
        decoded = tiny.decode(parts.scheduler.step(predicted, 999, noise).prev_sample).sample
    expected = (decoded[0].mean(0).clamp(-1, 1).numpy() + 1) / 2
    assert np.abs(estimate.relative_depth - expected).max() < 1e-4 < expected.std() / 10
    with pytest.raises(ModelError, match="few steps"):
        Estimator(model=golden / "checkpoint/depth/CDPR-CNN", **settings)


@pytest.mark.parametrize("shape", [(2, 16, 5, 7), (2, 16, 9)])
def test_the_group_norm_for_gpus_equals_torchs(shape):
    norm, maps = torch.nn.GroupNorm(4, 16), 3 + torch.randn(shape)
    for weight in norm.parameters():
        torch.nn.init.normal_(weight)
    expected = norm(maps)
    speed_up_group_norms(norm)
    torch.testing.assert_close(norm(maps), expected, atol=1e-4, rtol=0)


@torch.no_grad()
def test_attention_in_bands_equals_diffusers(checkpoint):
    parts, latent = load_parts(checkpoint), torch.randn(1, 4, 40, 32, generator=torch.Generator().manual_seed(0))
    fold_prompt(parts.unet, parts.empty_prompt)

    def run():
        return parts.vae.decode(latent).sample, parts.unet(latent.repeat(1, 2, 1, 1), 500, parts.empty_prompt).sample

    expected = run()
    use_chunked_attention(parts.vae)
    use_chunked_attention(parts.unet)
    torch.testing.assert_close(run(), expected, atol=1e-4, rtol=0)


def test_an_ensemble_is_aligned_and_reports_where_it_disagrees():
    truth = torch.linspace(0, 1, 1600).reshape(40, 40)
    samples = torch.stack([scale * truth + shift for scale, shift in [(1, 0), (0.5, 0.3), (0.8, 0.1)]])
    samples[:, 20, 20] += torch.tensor([0.1, -0.05, 0.0])
    depth, spread = merge_samples(samples)
    assert torch.allclose(depth, truth, atol=1e-3)
    assert spread[20, 20] == pytest.approx(0.1, abs=0.01)
    assert spread.median() < 1e-3


class TouchesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickle_that_holds_code_is_refused_and_not_run(checkpoint, tmp_path):
    torch.save(TouchesAFile(tmp_path / "ran"), checkpoint / "confidence_predictor.pth")
    with pytest.raises(ModelError, match="more than tensors"):
        Estimator(model=checkpoint)
    assert not (tmp_path / "ran").exists()


def test_a_checkpoint_without_its_gate_is_refused(checkpoint):
    (checkpoint / "confidence_predictor.pth").unlink()
    with pytest.raises(ModelError, match=r"confidence_predictor\.pth is missing"):
        Estimator(model=checkpoint)


def test_missing_weights_are_never_left_random(checkpoint):
    path = checkpoint / "unet" / "diffusion_pytorch_model.safetensors"
    save_file({name: value.clone() for name, value in load_file(path).items() if name != "conv_out.weight"}, path)
    with pytest.raises(ModelError, match=r"conv_out\.weight"):
        Estimator(model=checkpoint)


def test_weights_with_a_hole_are_refused(tmp_path):
    AutoencoderTiny().save_pretrained(tmp_path)
    _load_strict(AutoencoderTiny, tmp_path)
    with (tmp_path / "diffusion_pytorch_model.safetensors").open("r+b") as file:
        file.seek(3 * 10**6)
        file.write(bytes(10**6))
    with pytest.raises(ValueError, match="damaged"):
        _load_strict(AutoencoderTiny, tmp_path)


def test_a_tokenizer_without_its_vocabulary_is_refused(checkpoint):
    for name in ("vocab.json", "tokenizer.json"):
        (checkpoint / "tokenizer" / name).unlink(missing_ok=True)
    with pytest.raises(ModelError, match=r"vocab\.json is missing"):
        Estimator(model=checkpoint)


def test_only_one_copy_of_one_checkpoint_is_downloaded():
    wanted = ["a/v1/model_index.json", "a/v1/gate.pth", "a/v1/unet/w.safetensors", "a/v1/vae/w.bin"]
    others = ["README.md", "a/v1/unet/w.bin", "a/v1/unet/w.fp16.safetensors", "a/v10/model_index.json"]
    assert needed_files(wanted + others, PurePosixPath("a/v1")) == wanted
    with pytest.raises(ModelError, match="a/v1, a/v10"):
        needed_files(wanted + others, PurePosixPath())


def test_painting_over_hides_what_is_behind_the_glass_from_the_diffusion_model(golden, demo, monkeypatch):
    seen, sample = [], DiffusionSampler.sample
    monkeypatch.setattr(DiffusionSampler, "sample", lambda *given: seen.append(given[1].rgb.numpy()) or sample(*given))
    for paint_over in (False, True):
        Estimator(
            model=golden / "checkpoint/depth/CDPR-CNNv1", anchor="none", resolution=128, paint_over=paint_over
        ).estimate(demo.frame)
    changed, glass = (seen[0] != seen[1]).any(0), demo.glass[2::4, 2::4]
    assert (changed & glass).sum() > 0.8 * (changed | glass).sum()
    assert np.ptp(seen[1][:, changed]) == 0
