import subprocess
import sys
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
import torch

from cdpr_ros import Estimator, read_frame
from cdpr_ros.cli.main import main
from cdpr_ros.core.camera import Camera
from cdpr_ros.models.compact.checkpoint import BUNDLED, Checkpoint, load_network, save_network
from cdpr_ros.models.compact.inputs import network_input

needs_openvino = pytest.mark.skipif(not find_spec("openvino"), reason="needs the openvino extra")


def test_the_onnx_file_gives_what_torch_gives_at_any_size(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    assert main(["export", str(tmp_path / "compact.onnx")]) == 0
    session = onnxruntime.InferenceSession(tmp_path / "compact.onnx")
    network = Checkpoint.read(BUNDLED).inference_network()
    torch.manual_seed(0)
    for size, has_polarization in (((96, 160), True), ((208, 48), False)):
        rgb, encoding = torch.rand(2, 1, 3, *size)
        rays, plane = Camera.typical(size).rays()[None], torch.tensor([[0, -0.6, -0.8, 0.5]])
        inputs = network_input(rgb, encoding, torch.tensor([has_polarization]), rays, plane, 0.5 + rgb[:, :1] / 9)
        expected = network(inputs)
        actual = session.run(
            expected._fields, {f"{name}_input": each.numpy() for name, each in inputs._asdict().items()}
        )
        for name, maps, reference in zip(expected._fields, actual, expected, strict=True):
            assert np.allclose(maps, reference, atol=2e-3), name
    assert main(["export", str(tmp_path / "compact.onnx")]) == 1


@needs_openvino
def test_openvino_gives_what_torch_gives(demo):
    fast, reference = (
        Estimator(backend=name, precision="float32").estimate(demo.frame) for name in ("openvino", "torch")
    )
    assert np.abs(fast.depth - reference.depth).mean() < 1e-5
    assert np.abs(fast.transparency - reference.transparency).max() < 0.01


@needs_openvino
def test_int8_moves_glass_by_about_a_millimetre(compact, demo):
    assert "int8" in str(compact)
    fast, exact = (each.estimate(demo.frame) for each in (compact, Estimator(precision="float32")))
    assert 0 < np.median(np.abs(fast.depth - exact.depth)[demo.glass]) < 0.0015
    assert ((fast.transparency > 0.5) != (exact.transparency > 0.5)).sum() < 0.02 * demo.glass.sum()


@needs_openvino
def test_a_users_model_runs_in_int8_only_from_its_calibration_until_it_is_saved_again(demo, tmp_path, capsys):
    folder, frame = tmp_path / "model", tmp_path / "frame"
    save_network(folder, *load_network(BUNDLED))
    demo.write(frame)
    assert "float32" in str(Estimator(model=folder))
    assert main(["quantize", str(folder), str(frame)]) == 1
    assert "10 or more" in capsys.readouterr().err

    assert main(["quantize", str(folder), *[str(frame)] * 10]) == 0
    estimator = Estimator(model=folder)
    assert "int8" in str(estimator)
    assert demo.glass_error_mm(estimator.estimate(demo.frame).depth) < 20
    save_network(folder, *load_network(BUNDLED))
    assert "float32" in str(Estimator(model=folder))


@needs_openvino
def test_a_model_that_was_calibrated_on_rgb_alone_still_reads_polarization_and_depth(demo, tmp_path):
    folder, frame = tmp_path / "model", tmp_path / "frame"
    save_network(folder, *load_network(BUNDLED))
    frame.mkdir()
    cv2.imwrite(str(frame / "rgb.png"), Estimator(backend="torch").estimate(demo.frame).image[..., ::-1])
    assert main(["quantize", str(folder), *[str(frame)] * 10]) == 0
    assert demo.glass_error_mm(Estimator(model=folder).estimate(demo.frame).depth) < 20


@needs_openvino
def test_a_later_start_gives_the_same_depth_without_transformers_or_openvinos_telemetry(compact, demo, tmp_path):
    demo.write(tmp_path / "frame")
    expected = compact.estimate(read_frame(tmp_path / "frame")).depth
    code = "import sys; from cdpr_ros.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", code, "infer", tmp_path / "frame", "--out", tmp_path / "out"]
    modules = subprocess.check_output(command, text=True).split()
    assert np.array_equal(np.load(tmp_path / "out" / "frame" / "depth.npy"), expected, equal_nan=True)
    assert "openvino.tools.ovc.telemetry_stub" in modules
    assert not [name for name in modules if name.startswith(("openvino_telemetry.", "transformers"))]
