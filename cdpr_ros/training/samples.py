"""Frame folders with ground truth, as tensors of one size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from cdpr_ros.errors import InputError
from cdpr_ros.io.frames import read_depth_m, read_frame
from cdpr_ros.io.images import read_image
from cdpr_ros.polarization.display import to_linear
from cdpr_ros.polarization.image import decode
from cdpr_ros.resampling import Size, resize, resize_nearest


@dataclass(frozen=True)
class Sample:
    """Every field is (C, H, W)."""

    light: Tensor  # linear RGB, exposed as for display
    polarized: Tensor  # S1 / S0 and S2 / S0; zero where the folder has no polarization
    rays: Tensor
    depth_m: Tensor  # 0 where unknown
    normals: Tensor
    glass: Tensor
    support: Tensor  # 1 where an anchor would hold the depth: the table if it is known, else all but glass


def find_folders(roots: Sequence[Path]) -> list[Path]:
    found = sorted(path.parent for root in roots for path in root.rglob("depth.png"))
    finished = [folder for folder in found if not folder.name.startswith(".")]
    if not finished:
        raise InputError(f"no frame folder with a depth.png in {', '.join(map(str, roots))}; `cdpr render` makes them")
    return finished


def read_sample(folder: Path, size: Size) -> Sample:
    frame = read_frame(folder)
    if frame.camera is None or frame.camera.distortion:
        raise InputError(f"{folder} needs a camera_info.yaml without distortion to be trained on")
    image = decode(frame.picture, size, "auto", torch.device("cpu")).resized(size)
    stokes = torch.zeros(3, *size) if image.stokes is None else image.stokes

    depth_m = torch.from_numpy(read_depth_m(folder / "depth.png", units_per_metre=10_000))[None]
    normals = torch.from_numpy(read_image(folder / "normals.png") / 127.5 - 1).float().permute(2, 0, 1)
    glass = torch.from_numpy(read_image(folder / "material.png") == 255).float()[None]
    truth_size = depth_m.shape[1], depth_m.shape[2]
    support = (depth_m > 0) & (resize_nearest(glass, truth_size) == 0)
    if frame.table_plane:
        points = frame.camera.resized(*truth_size).rays() * depth_m
        height_m = torch.tensordot(torch.tensor(frame.table_plane[:3]), points, 1) + frame.table_plane[3]
        support &= height_m.abs() < 0.002
    return Sample(
        light=to_linear(image.rgb),
        polarized=stokes[1:] / stokes[:1].clamp(min=1e-6),
        rays=frame.camera.resized(*size).rays(),
        depth_m=resize_nearest(depth_m, size),
        normals=resize_nearest(normals, size),
        glass=resize(glass, size),
        support=resize_nearest(support.float(), size),
    )
