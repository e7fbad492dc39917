import cv2
import numpy as np
import pytest
from PIL import Image

from cdpr_ros import read_frame
from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.frame import Developed
from cdpr_ros.io.files.frames import read_developed
from cdpr_ros.io.files.intrinsics import read_camera, write_camera
from support.analytic import CELL_A

RAW = np.tile(CELL_A, (8, 8))


@pytest.fixture
def folder(demo, tmp_path):
    return demo.write(tmp_path / "frame")


def test_files_saved_on_windows_read_the_same(folder, demo):
    calibration = folder / "camera_info.yaml"
    calibration.write_text(calibration.read_text(), encoding="utf-8-sig", newline="\r\n")
    (folder / "table_plane.txt").write_text("# a b c d\n0, 0, -1, 0.5\n", encoding="utf-8-sig", newline="\r\n")
    frame = read_frame(folder)
    assert frame.camera == demo.camera
    assert frame.table_plane == (0, 0, -1, 0.5)


@pytest.mark.parametrize("name", ["grey.tiff", "three_equal_channels.png"])
def test_a_mosaic_survives_other_lossless_forms(tmp_path, name):
    cv2.imwrite(str(tmp_path / name), RAW if name.startswith("grey") else np.dstack([RAW] * 3))
    assert np.array_equal(read_frame(tmp_path / name).picture.pixels, RAW)


@pytest.mark.parametrize("name", ["angles.tiff", "angles.png"])
def test_the_fourth_of_four_angles_is_not_taken_for_alpha(tmp_path, name):
    Image.fromarray(np.full((8, 8, 4), (130, 140, 70, 60), np.uint8)).save(tmp_path / name)
    assert np.array_equal(read_frame(tmp_path / name).picture.pixels, np.tile([[70, 140], [60, 130]], (8, 8)))


def test_a_picture_that_is_not_scaled_as_expected_is_refused(tmp_path):
    np.save(tmp_path / "rgb.npy", np.ones((8, 8, 3), np.float32))
    with pytest.raises(InputError, match="8- or 16-bit"):
        read_developed(tmp_path / "rgb.npy")
    with pytest.raises(InputError, match="from 0 to 1"):
        Developed(np.full((8, 8, 3), 200.0))


@pytest.mark.parametrize(
    ("name", "pixels", "cause"),
    [
        ("raw.jpg", RAW, "JPEG"),
        ("colour.png", np.dstack([RAW, RAW, RAW // 2]), "debayering"),
        ("float.tiff", RAW.astype(np.float32), "8- or 16-bit"),
        ("huge.png", np.zeros((8, 9000), np.uint8), "sides must be"),
    ],
)
def test_what_is_not_a_mosaic_is_refused(tmp_path, name, pixels, cause):
    cv2.imwrite(str(tmp_path / name), pixels)
    with pytest.raises(InputError, match=cause):
        read_frame(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("raw.png", lambda old: old[:5000], "cut short"),
        ("raw.png", lambda old: b"", "not a PNG"),
        ("sensor_depth.png", lambda old: cv2.imencode(".png", RAW)[1].tobytes(), "16-bit"),
        ("camera_info.yaml", lambda old: old.replace(b"camera_matrix", b"matrix"), "no 'camera_matrix'"),
        ("camera_info.yaml", lambda old: b"", "no 'image_width'"),
        ("camera_info.yaml", lambda old: old.replace(b"1024", b"2048"), "2048 x 768 pixels, but the image is 1024"),
    ],
)
def test_a_damaged_folder_names_the_cause(folder, name, damage, cause):
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(InputError, match=cause):
        read_frame(folder)


@pytest.mark.parametrize("fisheye", [False, True])
def test_a_written_calibration_reads_back(tmp_path, fisheye):
    camera = Camera(640, 480, 500.5, 501.5, 320.25, 239.0, (-0.1, 1e-05, 0.0, 0.001), fisheye)
    write_camera(tmp_path / "camera.yaml", camera)
    assert read_camera(tmp_path / "camera.yaml") == camera


@pytest.mark.parametrize(
    "name", ["aravis2_camera_info_example_gv", "galaxy_stereo_left", "rtabmap_euroc_left", "usb_cam_camera_info"]
)
def test_real_calibration_files_load(data, name):
    camera = read_camera(data / "camera_info" / f"{name}.yaml")
    assert camera.cx == pytest.approx(camera.width / 2, rel=0.2)


def test_a_real_calibration_that_contradicts_its_image_size_is_refused(data):
    with pytest.raises(InputError, match="another size"):
        read_camera(data / "camera_info" / "daheng_camera_info.yaml")


@pytest.mark.parametrize("name", ["raw_format.yaml", "anchor_faults.yaml"])
def test_a_folders_damaged_settings_are_a_fault_of_that_frame(folder, name):
    (folder / name).write_text("unknown: 1\n")
    with pytest.raises(InputError, match=name):
        read_frame(folder)


def test_a_very_stale_depth_image_reads_back(folder):
    (folder / "anchor_faults.yaml").write_text("motion_error_m: 360.0\n")
    assert read_frame(folder).depth.motion_error_m == 360
