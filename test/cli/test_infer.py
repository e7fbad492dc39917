import json
import subprocess
import sys

import numpy as np
import pytest

from cdpr_ros.cli.main import main
from support.analytic import disc_errors_deg

RELATIVE = {"relative_depth", "normals", "confidence", "transparency", "gate", "aolp", "dolp"}


def infer(*arguments):
    return main(["infer", *map(str, arguments)])


def maps_in(folder):
    return {path.stem for path in folder.glob("*.npy")}


def test_metric_files_are_written_only_while_there_is_an_anchor(compact, demo, tmp_path, capsys):
    frame, result = demo.write(tmp_path / "shelf.v2"), tmp_path / "out" / "shelf.v2"
    assert infer(frame, "--out", result.parent) == 0
    assert maps_in(result) == RELATIVE | {"depth"}
    assert {np.load(path).dtype for path in result.glob("*.npy")} == {np.dtype("float32")}

    header, _, body = (result / "cloud.ply").read_bytes().partition(b"end_header\n")
    points = np.frombuffer(body, [("xyz", "<f4", 3), ("normal", "<f4", 3), ("confidence", "<f4"), ("rgb", "u1", 3)])
    assert f"element vertex {len(points)}\n".encode() in header
    assert np.median(np.abs(points["xyz"] @ demo.table_plane[:3] + demo.table_plane[3])) < 0.002
    assert np.allclose(np.linalg.norm(points["normal"], axis=1), 1, atol=1e-4)
    assert np.isin(points["confidence"], np.load(result / "confidence.npy")).all()
    assert points["rgb"].mean(0) == pytest.approx(compact.estimate(demo.frame).image.mean((0, 1)), abs=1)

    (frame / "sensor_depth.png").unlink()
    assert infer(frame, "--out", result.parent) == 0
    assert maps_in(result) == RELATIVE
    assert not (result / "cloud.ply").exists()
    assert "To get metres" in capsys.readouterr().out


def test_bad_inputs_are_reported_and_the_rest_processed(demo, tmp_path, capsys):
    first, namesake = demo.write(tmp_path / "a" / "frame"), demo.write(tmp_path / "b" / "frame")
    assert infer(tmp_path / "absent.png", first, namesake, "--out", tmp_path / "out") == 1
    errors = capsys.readouterr().err
    assert "absent.png: No such file" in errors
    assert "already holds the results" in errors
    assert "depth" in maps_in(tmp_path / "out" / "frame")


def test_a_wrong_flag_is_one_line(tmp_path, capsys):
    assert infer(tmp_path, "--out", tmp_path, "--steps", "-3") == 1
    assert capsys.readouterr().err == "cdpr: steps must be from 0 to 999, not -3\n"


def test_real_frames(data, tmp_path, capsys):
    assert infer(data / "raw/mono_polarizers.png", data / "real/cleargrasp_cups", "--out", tmp_path) == 0
    assert max(disc_errors_deg(np.load(tmp_path / "mono_polarizers" / "aolp.npy"))) < 1
    assert maps_in(tmp_path / "cleargrasp_cups") == RELATIVE - {"gate", "aolp", "dolp"} | {"depth"}
    assert "RGB alone" in capsys.readouterr().out


def test_accuracy_on_scenes_from_another_renderer(data):
    command = [sys.executable, data.parent / "score.py"]
    scores = json.loads(subprocess.check_output([*command, *sorted((data / "scenes").iterdir())]))
    assert scores["glass_mae_mm"] <= 13.5
    assert scores["glass_coverage"] >= 95


def test_results_never_replace_the_inputs_own_files(demo, tmp_path):
    folder = demo.write(tmp_path / "frame")
    (folder / "depth.npy").write_text("mine")
    assert infer(folder, "--out", tmp_path) == 1
    assert (folder / "depth.npy").read_text() == "mine"


def test_results_never_replace_a_data_sets_files(demo, tmp_path):
    (tmp_path / "data" / "frame").mkdir(parents=True)
    (truth := tmp_path / "data" / "frame" / "depth.npy").write_text("mine")
    assert infer(demo.write(tmp_path / "frame"), "--out", tmp_path / "data") == 1
    assert truth.read_text() == "mine"
