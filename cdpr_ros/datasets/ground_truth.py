"""Ground truth, and how a frame folder holds it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.core.writing import atomically
from cdpr_ros.datasets.objects import GroundTruthObject, objects_as_json, read_objects
from cdpr_ros.geometry.rectification import rectification
from cdpr_ros.io.files.frame_export import write_viewpoint
from cdpr_ros.io.files.frames import read_depth_m
from cdpr_ros.io.files.images import read_image, write_png

DEPTH_FILES = {"depth.png": 10_000, "depth_mm.png": 1000}  # units per metre; depth.png reaches only 6.5 m
MAX_STEREO_DEPTH_M = 10.0


@dataclass(frozen=True)
class GroundTruth:
    depth_m: np.ndarray  # (H, W), 0 where unknown
    glass: np.ndarray | None = None  # (H, W) bool
    normals: np.ndarray | None = None  # (H, W, 3)
    instances: np.ndarray | None = None  # (H, W), 0 or the id of one of `objects`
    objects: Sequence[GroundTruthObject] = ()
    is_from_disparity: bool = False  # a model is then fitted to it in inverse depth

    def __post_init__(self) -> None:
        if not self.depth_m.any():
            raise InputError("its true depth is zero or out of range everywhere")

    def rectified(self, camera: Camera | None) -> GroundTruth:
        """The ground truth without lens distortion, so that it aligns with an estimate."""
        if not (camera and camera.distortion):
            return self
        height, width = self.depth_m.shape
        lens = rectification(camera.resized(height, width), torch.device("cpu"))
        pixels = ((lens.grid.numpy() + 1) / 2 * [width, height]).astype(int).clip(0, [width - 1, height - 1])
        source = pixels[..., 1], pixels[..., 0]
        glass, normals, instances = (
            None if maps is None else maps[source] for maps in (self.glass, self.normals, self.instances)
        )
        depth_m = self.depth_m[source] * lens.valid.numpy()
        return replace(self, depth_m=depth_m, glass=glass, normals=normals, instances=instances)


def read_ground_truth(folder: Path) -> GroundTruth:
    name = next(name for name in DEPTH_FILES if (folder / name).exists())
    depth_m = read_depth_m(folder / name, DEPTH_FILES[name])
    material, normals = read_material(folder), read_normals(folder)
    glass = None if material is None else resize_like(material, depth_m) == 255
    truth = GroundTruth(depth_m, glass, None if normals is None else resize_like(normals, depth_m))
    if not ((folder / "instances.png").exists() and (folder / "objects.json").exists()):
        return truth
    if (instances := read_image(folder / "instances.png")).ndim != 2:
        raise InputError(f"{folder / 'instances.png'} must be a grey image of object ids")
    return replace(truth, instances=resize_like(instances, depth_m), objects=read_objects(folder / "objects.json"))


def read_material(folder: Path) -> np.ndarray | None:
    if not (path := folder / "material.png").exists():
        return None
    material = read_image(path)
    if material.ndim != 2 or material.dtype != np.uint8:
        raise InputError(f"{path} must be an 8-bit grey image, with 255 for glass")
    return material


def read_normals(folder: Path) -> np.ndarray | None:
    """Zero where the image is mid grey or black, which is how other tools mark unknown normals."""
    if not (path := folder / "normals.png").exists():
        return None
    colours = read_image(path)
    if colours.shape[2:] != (3,) or colours.dtype != np.uint8:
        raise InputError(f"{path} must be an 8-bit colour image")
    normals = colours / np.float32(127.5) - 1
    return normals * (np.abs(np.einsum("yxc,yxc->yx", normals, normals) - 1) < 0.9)[..., None]


def normals_as_colours(normals: np.ndarray) -> np.ndarray:
    return ((normals + 1) * 127.5).round().astype(np.uint8)


def write_frame_folder(
    folder: Path,
    images: dict[str, np.ndarray],
    camera: Camera,
    table_plane: Sequence[float] = (),
    pose: np.ndarray | None = None,
    objects: Sequence[GroundTruthObject] | None = None,
) -> None:
    with atomically(folder) as unfinished:
        unfinished.mkdir(exist_ok=True)
        for name, image in images.items():
            write_png(unfinished / f"{name}.png", image)
        write_viewpoint(unfinished, camera, table_plane, pose)
        if "sensor_depth" in images:  # or the unit of the user's own camera would be applied to it
            (unfinished / "raw_format.yaml").write_text("depth_unit_m: 0.001\n")
        if objects is not None:
            (unfinished / "objects.json").write_text(objects_as_json(objects))


def resize_like(values: np.ndarray, other: np.ndarray) -> np.ndarray:
    return cv2.resize(values, other.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
