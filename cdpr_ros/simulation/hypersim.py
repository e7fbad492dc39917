"""Reads Hypersim's HDF5 files (Roberts et al.)."""

from __future__ import annotations

import csv
from pathlib import Path

import cv2
import h5py
import numpy as np
import torch

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.geometry.surfaces import normals_from_depth
from cdpr_ros.polarization.display import GAMMA
from cdpr_ros.simulation.hyperpol import PlainFrame

Lenses = dict[str, np.ndarray]  # by scene: (3, 3), from the image's -1 to 1 to a ray in Hypersim's camera frame

_TO_OPTICAL = np.diag([1.0, -1, -1])  # Hypersim's y is up, and its z points backwards
_DEFAULT_LENS = np.diag([3**-0.5, 0.75 * 3**-0.5, -1])  # 60 degrees wide
_MAX_NORMAL_ERROR_DEG = 4.0
_STRIDE = 8  # half-precision depth is too coarse for normals between adjacent pixels


def read_camera_parameters(path: Path) -> Lenses:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        try:
            return {
                row["scene_name"]: np.array([[float(row[f"M_cam_from_uv_{i}{j}"]) for j in range(3)] for i in range(3)])
                for row in csv.DictReader(file)
            }
        except (KeyError, ValueError, TypeError) as error:
            raise InputError(f"{path} is not Hypersim's metadata_camera_parameters.csv") from error


def frame_name(colour_file: Path) -> str:
    """Such as ai_001_001-cam_00-0000."""
    scene, _, trajectory, name = colour_file.absolute().parts[-4:]
    return f"{scene}-{trajectory.removeprefix('scene_').removesuffix('_final_hdf5')}-{name.split('.')[1]}"


def read_hypersim(colour_file: Path, lenses: Lenses) -> PlainFrame:
    def layer(name: str, group: str = "final") -> np.ndarray:
        folder = colour_file.parent.with_name(colour_file.parent.name.replace("_final_", f"_{group}_"))
        with h5py.File(folder / colour_file.name.replace(".color.", f".{name}."), "r") as file:
            return np.nan_to_num(file["dataset"][()].astype(np.float32), posinf=0, neginf=0)

    light, distance_m = layer("color").clip(0), layer("depth_meters", "geometry")
    scene = colour_file.absolute().parts[-4]
    camera, rotation = _pinhole(lenses.get(scene, _DEFAULT_LENS), *distance_m.shape)
    normals = layer("normal_cam", "geometry") @ rotation.T.astype(np.float32)
    depth_m = distance_m / camera.rays().square().sum(0).sqrt().numpy()  # Hypersim measures along the ray
    if scene not in lenses and not _normal_error_deg(depth_m, normals, camera) < _MAX_NORMAL_ERROR_DEG:
        raise InputError("its normals do not fit the usual lens; give metadata_camera_parameters.csv as --cameras")
    diffuse = layer("diffuse_illumination") * layer("diffuse_reflectance")
    is_specular = layer("residual").mean(2) > diffuse.mean(2)
    return PlainFrame(_tone_mapped(light, distance_m > 0), normals, is_specular, camera, depth_m)


def _pinhole(lens: np.ndarray, height: int, width: int) -> tuple[Camera, np.ndarray]:
    """A tilt-shift lens is a pinhole camera that is slightly rotated. Also returns the rotation into its frame."""
    to_pixels = np.array([[width / 2, 0, (width - 1) / 2], [0, -height / 2, (height - 1) / 2], [0, 0, 1]])
    _, matrix, rotation, *_ = cv2.RQDecomp3x3(to_pixels @ np.linalg.inv(_TO_OPTICAL @ lens))
    (fx, _, cx), (_, fy, cy), _ = (matrix / matrix[2, 2]).tolist()
    return Camera(width, height, fx, fy, cx, cy), rotation @ _TO_OPTICAL


def _normal_error_deg(depth_m: np.ndarray, normals: np.ndarray, camera: Camera) -> float:
    """The angle between the stored normals and those computed from depth, on the flatter part of the scene."""
    sparse = np.s_[::_STRIDE, ::_STRIDE]
    derived = normals_from_depth(torch.from_numpy(depth_m[sparse]), camera.rays()[:, ::_STRIDE, ::_STRIDE])
    cosines = np.einsum("cyx,yxc->yx", derived.numpy(), normals[sparse])
    cosines = cosines[np.isfinite(cosines) & (depth_m[sparse] > 0)]  # beside a hole, depth gives no normal
    return float(np.degrees(np.arccos(np.quantile(cosines, 0.75).clip(-1, 1)))) if cosines.size else 0.0


def _tone_mapped(light: np.ndarray, is_surface: np.ndarray) -> np.ndarray:
    """Hypersim's own rule: the 90th percentile of brightness is shown as 0.8."""
    brightness = (light @ np.array([0.3, 0.59, 0.11]))[is_surface]
    if not brightness.size or (level := float(np.quantile(brightness, 0.9))) < 1e-4:
        raise InputError("it is black or shows no surface")
    return (0.8 * (light / level) ** (1 / GAMMA)).clip(0, 1)
