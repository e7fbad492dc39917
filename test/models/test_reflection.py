import json

import cv2
import numpy as np
import pytest
import torch

from cdpr_ros import Estimator, Frame
from cdpr_ros.cli.main import main
from cdpr_ros.frame import Mosaic
from cdpr_ros.models.reflection.network import BUNDLED
from cdpr_ros.polarization.mosaic import Pattern, demosaic_by_colour
from cdpr_ros.polarization.stokes import intensities_from_stokes

photographs = pytest.importorskip("skimage.data")


def light_of(photograph, size=(320, 256)):
    return (cv2.resize(photograph, size, interpolation=cv2.INTER_AREA) / 255) ** 2.2


def behind_polarizers(scene, room, incidence_deg, azimuth_deg):
    """Angle images of a two-faced pane, by Fresnel and Malus, and the scene's light in them."""
    incident = np.radians(incidence_deg)
    refracted = np.arcsin(np.sin(incident) / 1.5)
    one_face = np.array([f(incident - refracted) / f(incident + refracted) for f in (np.sin, np.tan)]) ** 2
    across, within = 2 * one_face / (1 + one_face)
    shares = {angle: np.cos(np.radians(angle - azimuth_deg)) ** 2 for angle in (0, 45, 90, 135)}
    mirrors = {angle: across * share + within * (1 - share) for angle, share in shares.items()}
    return {angle: mirror * room + (1 - mirror) * scene for angle, mirror in mirrors.items()}, scene


def mosaic(angles, colour):
    rows, columns = np.indices(angles[0].shape[:2])
    polarizer, channel = np.array([[2, 1], [3, 0]])[rows % 2, columns % 2], rows // 2 % 2 + columns // 2 % 2
    stack = np.stack(list(angles.values()))
    light = stack[polarizer, rows, columns, channel] if colour else stack.mean(-1)[polarizer, rows, columns]
    return (65535 * light.clip(0, 1)).round().astype(np.uint16)


def psnr(light, clean):
    return -10 * np.log10(np.square(light * (light * clean).sum() / np.square(light).sum() - clean).mean())


def dereflect(raw, folder):
    cv2.imwrite(str(folder / "raw.png"), raw)
    assert main(["dereflect", str(folder / "raw.png"), "--out", str(folder / "clean.png")]) == 0
    pixels = cv2.imread(str(folder / "clean.png"), cv2.IMREAD_UNCHANGED)
    assert (pixels.dtype, pixels.shape[:2]) == (np.uint16, raw.shape)
    return np.atleast_3d(pixels)[..., ::-1] / 65535


def test_the_bundled_weights_are_small():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) <= 4e6


@pytest.mark.parametrize(("incidence_deg", "azimuth_deg", "colour"), [(35, 10, True), (45, 110, False), (65, 70, True)])
def test_it_beats_the_darkest_angle_on_photographs(tmp_path, incidence_deg, azimuth_deg, colour):
    scene, room = (light_of(picture(), (642, 598)) for picture in (photographs.coffee, photographs.astronaut))
    angles, clean = behind_polarizers(0.5 * scene, 1.2 * room, incidence_deg, azimuth_deg)
    raw, clean = mosaic(angles, colour), clean if colour else clean.mean(-1, keepdims=True)
    stokes = demosaic_by_colour(torch.from_numpy(raw), Pattern("rggb" if colour else ""), 1, 65535)
    darkest = min(intensities_from_stokes(stokes), key=torch.mean).permute(1, 2, 0).numpy()
    assert psnr(dereflect(raw, tmp_path), clean) > psnr(darkest, clean) + 2


def test_a_frame_without_a_reflection_comes_back_unchanged(tmp_path):
    scene = 0.8 * light_of(photographs.chelsea(), (640, 512))
    light = dereflect(mosaic(dict.fromkeys((0, 45, 90, 135), scene), colour=True), tmp_path)
    assert -10 * np.log10(np.square(light - scene).mean()) > 35


def test_the_input_is_never_overwritten_and_rgb_alone_is_refused(tmp_path, capsys):
    cv2.imwrite(str(tmp_path / "rgb.png"), photographs.chelsea())
    assert main(["dereflect", str(tmp_path), "--out", str(tmp_path / "rgb.png")]) == 1
    assert "part of the input" in capsys.readouterr().err
    assert main(["dereflect", str(tmp_path), "--out", str(tmp_path / "clean.png")]) == 1
    assert "no polarization" in capsys.readouterr().err


def test_the_estimator_removes_reflections_only_when_asked(compact):
    scene, room = (light_of(picture()) for picture in (photographs.coffee, photographs.astronaut))
    frame = Frame(Mosaic(mosaic(behind_polarizers(0.3 * scene, 2 * room, 50, 0)[0], colour=False)))
    plain, shown, fed = (
        compact.estimate(frame),
        *(Estimator(model="compact", dereflect=use).estimate(frame) for use in ("picture", "depth")),
    )
    assert plain.transmission is None
    before, after = (psnr((rgb[..., 0] / 255) ** 2.2, scene.mean(-1)) for rgb in (shown.image, shown.transmission))
    assert after > before + 5
    assert np.array_equal(shown.relative_depth, plain.relative_depth)
    assert not np.allclose(fed.relative_depth, plain.relative_depth, atol=0.01)


def write_polargb(root, labels):
    scene, room = (light_of(picture(), (96, 64)) for picture in (photographs.coffee, photographs.astronaut))
    angles, clean = behind_polarizers(0.6 * scene, room, 45, 20)
    files = {
        f"input/desk/0001_{label:03}": angles[angle] for label, angle in zip((0, 45, 90, 135), labels, strict=True)
    }
    for name, light in (files | {"input/desk/0001_rgb": sum(angles.values()) / 4, "gt/desk/0000_rgb": clean}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(root / f"{name}.png"), (255 * light[..., ::-1] ** (1 / 2.2)).round().astype(np.uint8))
    return str(root)


@pytest.mark.parametrize("labels", [(0, 45, 90, 135), (90, 45, 135, 0)])
def test_polargb_is_scored_under_either_labelling(tmp_path, labels):
    assert main(["eval", write_polargb(tmp_path / "in", labels), "--reflections", "--out", str(tmp_path / "out")]) == 0
    rows = json.loads((tmp_path / "out/scores.json").read_text())["mean"]["pane"]
    assert rows["ours"]["PSNR dB"] > rows["input"]["PSNR dB"] + 5


def test_both_stages_train_and_only_the_second_runs(tmp_path, capsys):
    (pictures := tmp_path / "pictures").mkdir()
    for name in ("coffee", "astronaut", "chelsea"):
        cv2.imwrite(str(pictures / f"{name}.jpg"), getattr(photographs, name)()[::4, ::4])
    real = write_polargb(tmp_path / "real", (0, 45, 90, 135))
    common = ["train", "dereflect", str(pictures), real, "--width", "32", "--height", "32", "--pool", "24"]
    common += ["--channels", "16", "--learning-rate", "0.004", "--save-every", "20"]
    first, second = str(tmp_path / "first"), str(tmp_path / "second")
    assert main([*common, "--out", first, "--steps", "20"]) == 0
    assert main([*common, "--out", second, "--steps", "60", "--start", first]) == 0
    log = [json.loads(line) for line in (tmp_path / "second/losses.jsonl").read_text().splitlines()]
    assert log[-1]["prior"] < 0.9 * log[0]["prior"]

    scoring = ["eval", real, "--reflections", "--out", str(tmp_path / "out"), "--dereflect-model"]
    assert main([*scoring, first]) == 1
    assert "only a first stage" in capsys.readouterr().err
    assert main([*scoring, second]) == 0
    rows = json.loads((tmp_path / "out/scores.json").read_text())["mean"]["pane"]
    assert rows["ours"]["PSNR dB"] > rows["input"]["PSNR dB"] + 1


def test_psnr_and_ssim_are_scikit_images():
    from skimage.metrics import peak_signal_noise_ratio, structural_similarity

    from cdpr_ros.evaluation.reflections import image_figures

    clean = light_of(photographs.coffee())
    light = clean + 0.2 * light_of(photographs.astronaut())
    figures = image_figures(*(torch.tensor(maps).permute(2, 0, 1) for maps in (3 * light, clean)))
    light *= (light * clean).sum() / np.square(light).sum()
    window = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    assert figures["PSNR dB"] == pytest.approx(peak_signal_noise_ratio(clean, light, data_range=1))
    assert figures["SSIM percent"] == pytest.approx(100 * structural_similarity(clean, light, data_range=1, **window))


def test_the_phase_loss_does_not_jump_at_pi():
    from cdpr_ros.training.tasks.dereflect import phase_error

    def wave(phase):
        return torch.cos(torch.arange(16) * torch.pi / 4 + phase).expand(1, 3, 16, 16)

    across_pi, elsewhere = (float(phase_error(wave(at - 0.1), wave(at + 0.1))) for at in (torch.pi, 1.0))
    assert across_pi == pytest.approx(elsewhere, rel=0.01)
    assert phase_error(wave(0), wave(torch.pi)) > 50 * across_pi > 0


@pytest.mark.parametrize("command", [["eval", "--reflections"], ["train", "dereflect", "--channels", "16"]])
def test_frame_folders_are_read_with_the_raw_format_flags(tmp_path, capsys, command):
    for name in ("first", "second"):
        (folder := tmp_path / "frames" / name).mkdir(parents=True)
        cv2.imwrite(str(folder / "raw.png"), np.full((64, 64), 2000, np.uint16))
    assert main([*command, str(tmp_path / "frames"), "--bit-depth", "10", "--out", str(tmp_path / "out")]) == 1
    assert "too high for 10 bits" in capsys.readouterr().err
