import re

import cv2
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from cdpr_ros import read_frame
from cdpr_ros.calibration.board import board_picture
from cdpr_ros.cli.main import main
from cdpr_ros.core.errors import InputError
from cdpr_ros.core.poses import pose_matrix, pose_numbers
from cdpr_ros.io.files.intrinsics import read_camera, write_camera
from cdpr_ros.polarization.stokes import dolp_from_stokes
from support.analytic import mosaic_by_malus
from support.raw import developed

SQUARE_M = 0.025
SENSOR = np.random.default_rng(0)
DARK, GAIN = (
    SENSOR.normal(200, 20, (64, 64)),
    SENSOR.normal(1, 0.02, (64, 64)) * np.tile([[1.02, 1], [1, 0.98]], (32, 32)),
)


def calibrate(*arguments):
    return main(["calibrate", *map(str, arguments)])


def exposures(folder, name, light, count=8):
    rng = np.random.default_rng(1)
    paths = [folder / f"{name}{number}.png" for number in range(count)]
    for path in paths:
        cv2.imwrite(str(path), (DARK + GAIN * light + rng.normal(0, 2, DARK.shape)).round().astype(np.uint16))
    return paths


def test_dark_and_flat_frames_remove_a_sensors_own_polarization(tmp_path):
    dark, flat, out = exposures(tmp_path, "dark", 0), exposures(tmp_path, "flat", 2000), tmp_path / "sensor.npz"
    assert calibrate("sensor", "--dark", *dark, "--flat", *flat, "--out", out) == 0
    [scene] = exposures(tmp_path, "scene", mosaic_by_malus(np.full((64, 64), 800.0), 30, 0.2), count=1)
    plain, corrected = (developed(read_frame(scene, sensor_calibration=path)).stokes for path in ("", out))
    assert (dolp_from_stokes(plain) - 0.2).abs().mean() > 0.03
    assert (dolp_from_stokes(corrected) - 0.2).abs().mean() < 0.003

    cv2.imwrite(str(scene), np.ones((32, 32), np.uint16))
    with pytest.raises(InputError, match="calibrate the sensor with the settings"):
        read_frame(scene, sensor_calibration=out)
    assert calibrate("sensor", "--dark", *dark, "--flat", *flat, "--out", out) == 1


@pytest.mark.parametrize(
    ("dark", "flat", "cause"),
    [(900, 2000, "cap the lens"), (0, 100, "to half"), (0, mosaic_by_malus(np.full((64, 64), 1500), 0, 0.5), "screen")],
)
def test_unsuitable_calibration_frames_are_refused(tmp_path, capsys, dark, flat, cause):
    frames = "--dark", *exposures(tmp_path, "dark", dark), "--flat", *exposures(tmp_path, "flat", flat)
    assert calibrate("sensor", *frames, "--out", tmp_path / "sensor.npz") == 1
    assert cause in capsys.readouterr().err


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """A polarization camera and, 5 cm beside it, a depth camera's infrared one, over a rendered board."""
    pytest.importorskip("numba")
    from cdpr_ros.polarization.mosaic import Pattern
    from cdpr_ros.simulation.polarization_camera import record_mosaic
    from cdpr_ros.simulation.scenes import shapes
    from cdpr_ros.simulation.scenes.scene import Material, Part, Scene, View
    from cdpr_ros.simulation.tracer.packed_scene import pack_scene
    from cdpr_ros.simulation.tracer.tracer import Tracer

    folder, rng = tmp_path_factory.mktemp("rig"), np.random.default_rng(0)
    paper = np.pad(board_picture(96), ((192, 192), (0, 0)), constant_values=255)[::-1, :, None].repeat(3, 2)
    sheet = shapes.box(12 * SQUARE_M, 12 * SQUARE_M, 0.01).moved(0, 0, -0.01)
    scene = Scene([Part(sheet, Material.PLASTIC, 0.03 + paper / 320, roughness=0.5)], np.ones((16, 32, 3)))
    tracer = Tracer(pack_scene(scene), torch.device("cpu"))
    pose, views = pose_matrix([0.05, 0.01, -0.005, 0.02, -0.03, 0.01, 1]), []
    for number, (x, y) in enumerate([(0, -0.2), (0.2, -0.1), (-0.2, -0.1), (0.15, 0.2), (-0.15, 0.2), (0.02, -0.05)]):
        view = View.looking_at(np.array([x, y, 0.36]), np.array([x / 8, y / 8, 0]), 50, roll_rad=0.1 * number)
        beside = View(view.position + view.rotation @ pose[:3, 3], view.rotation @ pose[:3, :3], 56)
        raw = record_mosaic(tracer.trace(view, (384, 512), 8).stokes, 2, Pattern("rggb"), rng)
        infrared = tracer.trace(beside, (400, 560), 8).stokes[0, 0]
        cv2.imwrite(str(folder / f"raw{number}.png"), raw.numpy())
        cv2.imwrite(str(folder / f"infrared{number}.png"), (250 * infrared / infrared.max()).byte().numpy())
        views.append(view)
    write_camera(folder / "depth.yaml", beside.camera(560, 400))
    assert calibrate("lens", *sorted(folder.glob("raw*")), "--out", folder / "lens.yaml") == 0
    return folder, views, pose


def printed_numbers(capsys):
    return np.array(re.search(r':="(.*)"', capsys.readouterr().out)[1].split(), float)


def test_the_lens_is_recovered_from_rendered_views(rig):
    folder, views, _ = rig
    found, true = read_camera(folder / "lens.yaml"), views[0].camera(1024, 768)
    assert [found.fx, found.fy] == pytest.approx([true.fx, true.fy], rel=0.005)
    assert [found.cx, found.cy] == pytest.approx([true.cx, true.cy], abs=2)
    assert (found.rays() - true.rays())[:, 100:-100, 150:-150].abs().max() < 0.003


def test_the_depth_cameras_pose_is_recovered_and_pairs_out_of_order_are_refused(rig, capsys):
    folder, _, pose = rig
    command = ["depth", *sorted(folder.glob("raw*")), "--camera-info", folder / "lens.yaml", "--square-m", SQUARE_M]
    command += ["--depth-info", folder / "depth.yaml", "--depth-images"]
    assert calibrate(*command, *sorted(folder.glob("infrared*"))) == 0
    working_point = [0, 0, 0.4, 1]
    assert np.abs((pose_matrix(printed_numbers(capsys)) - pose) @ working_point).max() < 0.0015
    assert calibrate(*command, *sorted(folder.glob("infrared*"))[::-1]) == 1
    assert "same order" in capsys.readouterr().err


def test_the_tables_plane_is_recovered(rig, capsys):
    folder, views, _ = rig
    board = "--square-m", SQUARE_M, "--thickness-m", 0.01
    assert calibrate("table", folder / "raw1.png", "--camera-info", folder / "lens.yaml", *board) == 0
    assert printed_numbers(capsys) == pytest.approx(np.add(views[1].table_plane, [0, 0, 0, 0.01]), abs=0.003)


def test_one_tilt_does_not_make_a_lens_calibration(rig, capsys):
    assert calibrate("lens", *[rig[0] / "raw0.png"] * 6, "--out", rig[0] / "bad.yaml") == 1
    assert "same tilt" in capsys.readouterr().err


@pytest.mark.parametrize("mount", ["wrist", "fixed"])
def test_hand_eye_calibration_is_within_a_millimetre_and_a_fifth_of_a_degree(rig, capsys, tmp_path, mount):
    folder, views, _ = rig
    true, board = pose_matrix([0.04, -0.07, 0.11, 0.1, -0.2, 0.6, 0.77]), pose_matrix([0.5, 0.1, 0, 0, 0, 0.3, 0.95])
    cameras = [board @ pose_matrix([*view.position, *Rotation.from_matrix(view.rotation).as_quat()]) for view in views]
    mounts = [camera @ np.linalg.inv(true) for camera in cameras]
    flanges = [pose_numbers(pose if mount == "wrist" else np.linalg.inv(pose)) for pose in mounts]
    write_camera(tmp_path / "lens.yaml", views[0].camera(1024, 768))
    command = ["hand-eye", *sorted(folder.glob("raw*")), "--camera-info", tmp_path / "lens.yaml", "--mount", mount]
    command += ["--square-m", SQUARE_M, "--robot-poses", tmp_path / "poses.txt"]

    np.savetxt(tmp_path / "poses.txt", flanges, delimiter=", ", header="x y z qx qy qz qw")
    assert calibrate(*command) == 0
    found = pose_matrix([float(number) for number in re.findall(r"--q?[xyzw] (\S+)", capsys.readouterr().out)])
    error_m = np.linalg.norm(found[:3, 3] - true[:3, 3])
    error_deg = np.degrees(Rotation.from_matrix(found[:3, :3].T @ true[:3, :3]).magnitude())
    assert error_m < 0.001
    assert error_deg < 0.2

    assert calibrate(*command, "--square-m", SQUARE_M / 1.03) == 1  # as when a printer fits it to the page
    assert re.search(r"are 1\.0(29|30|31) times --square-m", capsys.readouterr().err)
    np.savetxt(tmp_path / "poses.txt", flanges[::-1])
    assert calibrate(*command) == 1
    assert "check their order" in capsys.readouterr().err
    np.savetxt(tmp_path / "poses.txt", [[0.1 * n, 0, 0, 0, 0, np.sin(0.2 * n), np.cos(0.2 * n)] for n in range(6)])
    assert calibrate(*command) == 1
    assert "only one axis" in capsys.readouterr().err
