"""Synthesizes AoLP and DoLP for an image with normals, and writes the result as a frame folder."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.core.prediction import unit_length
from cdpr_ros.datasets.ground_truth import (
    DEPTH_FILES,
    normals_as_colours,
    read_ground_truth,
    read_material,
    read_normals,
    resize_like,
    write_frame_folder,
)
from cdpr_ros.frame import Developed
from cdpr_ros.io.files.frames import read_frame
from cdpr_ros.io.files.images import depth_as_uint16
from cdpr_ros.polarization.stokes import (
    aolp_from_stokes,
    dolp_from_stokes,
    intensities_from_stokes,
    stokes_from_intensities,
)
from cdpr_ros.simulation.fresnel import surface_polarization


@dataclass(frozen=True)
class PlainFrame:
    """A frame without polarization. All maps have the camera's size."""

    rgb: np.ndarray  # (H, W, 3), display-ready, 0 to 1
    normals: np.ndarray  # (H, W, 3) in the optical frame, zero where unknown
    is_specular: np.ndarray  # (H, W)
    camera: Camera
    depth_m: np.ndarray | None
    material: np.ndarray | None = None


def read_plain_folder(folder: Path) -> PlainFrame:
    """Glass and metal are specular, and all else diffuse."""
    frame, normals, material = read_frame(folder), read_normals(folder), read_material(folder)
    if not isinstance(frame.picture, Developed) or normals is None or not frame.camera or frame.camera.distortion:
        raise InputError("it needs an rgb.png, a normals.png and a camera_info.yaml without distortion, and no raw.png")
    rgb, has_depth = frame.picture.rgb, any((folder / name).exists() for name in DEPTH_FILES)
    is_specular = np.zeros(rgb.shape[:2], bool) if material is None else resize_like(material, rgb) > 0
    depth_m = resize_like(read_ground_truth(folder).depth_m, rgb) if has_depth else None
    return PlainFrame(rgb, resize_like(normals, rgb), is_specular, frame.camera, depth_m, material)


def synthesize(frame: PlainFrame, noise_levels: float, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """AoLP in radians and DoLP, by way of four 8-bit angle images with Gaussian noise, as the paper makes them."""
    normals = torch.from_numpy(frame.normals).float().permute(2, 0, 1)
    polarized = surface_polarization(unit_length(normals), frame.camera.rays(), torch.from_numpy(frame.is_specular))
    grey = torch.from_numpy(frame.rgb).float().mean(2)
    angles = intensities_from_stokes(torch.cat([grey[None], grey * polarized * normals.any(0)]))
    noise = torch.from_numpy(rng.standard_normal(angles.shape, np.float32))
    stokes = stokes_from_intensities((angles + noise * noise_levels / 255).clamp(min=0))
    return aolp_from_stokes(stokes).numpy(), dolp_from_stokes(stokes).numpy()


def write_synthetic(folder: Path, frame: PlainFrame, noise_levels: float, rng: Generator) -> None:
    aolp_rad, dolp = synthesize(frame, noise_levels, rng)
    fractions = {"rgb": frame.rgb, "aolp": aolp_rad / np.pi, "dolp": dolp}
    images = {name: (255 * values).round().astype(np.uint8) for name, values in fractions.items()}
    images["normals"] = normals_as_colours(frame.normals)
    if frame.depth_m is not None:
        images["depth_mm"] = depth_as_uint16(frame.depth_m, DEPTH_FILES["depth_mm.png"])
    if frame.material is not None:
        images["material"] = frame.material
    write_frame_folder(folder, images, frame.camera)
