"""Calibrations as other tools write them, and lens models that fold."""

import zipfile

import cv2
import numpy as np
import pytest
import torch
import yaml

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import CdprError, InputError
from cdpr_ros.core.options import read_config
from cdpr_ros.geometry.rectification import rectification
from cdpr_ros.io.files.corrections import load_correction
from cdpr_ros.io.files.intrinsics import read_camera, write_camera

PINHOLE = Camera(640, 480, 610.0, 612.0, 322.0, 236.0, (-0.2, 0.1, 0.001, -0.002, 0.01))
FISHEYE = Camera(640, 480, 410.0, 412.0, 322.0, 236.0, (0.03, -0.01, 0.002, -0.001), fisheye=True)
FOLDED = [
    Camera(640, 480, 652.3, 652.3, 330.0, 240.0, (-0.1497, 1.36235, 0.003515, 0.008294, -3.41244)),
    Camera(640, 480, 400.0, 400.0, 320.0, 240.0, (-0.35, 0.0, 0.0, 0.0)),
    Camera(640, 480, 350.0, 350.0, 320.0, 240.0, (0.1, -0.3, 0.0, -0.2), fisheye=True),
    Camera(640, 480, 200.0, 200.0, 320.0, 240.0, (0.0, 0.0, 0.0, 0.0), fisheye=True),  # sees behind itself
]


def opencv_file(path, camera, **fields):
    file = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    file.writeComment("flags: +fix_k3")
    fields |= {"image_width": 640, "image_height": 480, "camera_matrix": camera.matrix}
    for name, value in (fields | {"distortion_coefficients": np.array([camera.distortion]).T}).items():
        file.write(name, value)
    file.release()
    return path


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_opencvs_own_files_are_read(tmp_path, suffix):
    path = (tmp_path / "camera").with_suffix(suffix)
    assert read_camera(opencv_file(path, PINHOLE)) == PINHOLE
    assert read_camera(opencv_file(path, FISHEYE, fisheye_model=1)) == FISHEYE
    with pytest.raises(InputError, match="either lens model; add distortion_model"):
        read_camera(opencv_file(path, FISHEYE))


@pytest.mark.parametrize("model", [{"camera_model": "fisheye"}, {"distortion_model": "equidistant"}])
@pytest.mark.parametrize("padding", [[], [0]])
def test_the_files_of_ros_s_fisheye_calibrator_are_read(tmp_path, model, padding):
    write_camera(path := tmp_path / "ost.yaml", FISHEYE)
    fields = yaml.safe_load(path.read_text())
    del fields["distortion_model"]
    fields["distortion_coefficients"]["data"] += padding
    path.write_text(yaml.safe_dump(fields | model))
    assert read_camera(path) == FISHEYE


def test_a_kalibr_chain_is_read_if_it_is_clear_which_camera_is_meant(tmp_path):
    fields = {"camera_model": "pinhole", "intrinsics": [410, 412, 322, 236], "resolution": [640, 480]}
    fields |= {"distortion_model": "equidistant", "distortion_coeffs": list(FISHEYE.distortion)}
    (path := tmp_path / "camchain.yaml").write_text(yaml.safe_dump({"cam0": fields}))
    assert read_camera(path) == FISHEYE
    for chain, cause in [
        ({"cam0": fields, "cam1": fields}, "cam0 and cam1"),
        ({"cam0": fields | {"camera_model": "omni"}}, "omni"),
    ]:
        path.write_text(yaml.safe_dump(chain))
        with pytest.raises(InputError, match=cause):
            read_camera(path)


@pytest.mark.parametrize("camera", FOLDED)
def test_a_folding_lens_keeps_most_of_the_image_and_shows_no_pixel_twice(camera):
    lens = rectification(camera, torch.device("cpu"))
    pixels = ((lens.grid[lens.valid].numpy() + 1) / 2 * [640, 480] - 0.5)[::37]
    rays = lens.camera.rays()[:2, lens.valid].T.numpy()[::37]
    assert np.abs(camera.undistort(pixels) - rays).max() < 2e-3  # a ghost's pixel would lead to another ray
    assert cv2.contourArea(cv2.convexHull(pixels.astype(np.float32))) > 0.6 * 640 * 480
    assert lens.valid.float().mean() > 0.5
    assert camera.rays()[0, 0, 0].isnan()


BOMB = "a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 8}]\n" for n in range(11))


@pytest.mark.parametrize("read", [read_camera, read_config])
@pytest.mark.parametrize(
    "text", [BOMB + "angles: *a11", "[" * 5000, "a: " + "1" * 10**6], ids=["aliases", "deep", "long"]
)
def test_yaml_beyond_the_limits_is_refused_before_it_is_built(tmp_path, read, text):
    (tmp_path / "file.yaml").write_text(text)
    with pytest.raises(CdprError, match=r"more than 20 levels|larger than 256 kB"):
        read(tmp_path / "file.yaml")


def test_an_infinite_size_is_refused(tmp_path):
    write_camera(path := tmp_path / "camera.yaml", PINHOLE)
    path.write_text(path.read_text().replace("image_width: 640", "image_width: .inf"))
    with pytest.raises(InputError, match="infinity"):
        read_camera(path)


def test_a_sensor_calibration_that_declares_a_huge_shape_is_refused(tmp_path):
    np.savez(path := tmp_path / "sensor.npz", format_version=1, pixel_type="uint8", gain=np.ones(1))
    with zipfile.ZipFile(path, "a") as archive, archive.open("dark.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (10**7, 10**7)})
    with pytest.raises(InputError, match="damaged"):
        load_correction(path)
