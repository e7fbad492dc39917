"""How often the example's suction pose is right, and how still glass stands, on frame folders with truth.

python benchmarks/grasping.py FOLDER...
"""

import runpy
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from cdpr_ros import Estimator, Frame, read_frame
from cdpr_ros.frame import DepthReading, Mosaic
from cdpr_ros.geometry.surfaces import normals_from_depth
from cdpr_ros.geometry.temporal_filter import TemporalFilter
from cdpr_ros.io.files.frames import read_depth_m
from cdpr_ros.io.files.images import read_image

pick = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "suction_picker.py"))["pick"]


def is_right(contact: tuple[np.ndarray, np.ndarray] | None, points: np.ndarray, normals: np.ndarray) -> bool:
    """Within 10 mm of a true glass point whose normal is within 20 degrees."""
    if contact is None:
        return False
    near = np.linalg.norm(points - contact[0], axis=1) < 0.01
    return bool((normals[near] @ contact[1] > np.cos(np.radians(20))).any())


def glass_jitter_mm(estimator: Estimator, frame: Frame, glass: np.ndarray) -> float:
    """Over 30 frames, each with fresh shot noise (10,000 electrons at full scale) and 1 mm of depth noise."""
    rng, temporal_filter, depths = np.random.default_rng(0), TemporalFilter(), []
    raw, sensor_m = frame.picture.pixels, frame.depth.depth_m
    for _ in range(30):
        noisy_raw = (rng.poisson(raw * (1e4 / 255)) * (255 / 1e4)).round().clip(0, 255).astype(np.uint8)
        noisy_m = sensor_m + (sensor_m > 0) * rng.normal(0, 0.001, sensor_m.shape).astype(np.float32)
        noisy = replace(frame, picture=Mosaic(noisy_raw), depth=DepthReading(noisy_m))
        depths.append(estimator.estimate(noisy, temporal_filter).depth[glass])
    return 1e3 * float(np.std(depths, axis=0).mean())


def main(folders: list[Path]) -> None:
    estimator, ours, sensors, jitter_mm = Estimator(), 0, 0, []
    for folder in folders:
        frame, truth_m = read_frame(folder), read_depth_m(folder / "depth.png", units_per_metre=10_000)
        estimator.update(output_size=max(truth_m.shape))
        estimate, glass = estimator.estimate(frame), read_image(folder / "material.png") == 255
        camera = estimate.camera
        truth = (camera.rays().numpy() * truth_m)[:, glass].T, read_image(folder / "normals.png")[glass] / 127.5 - 1

        found = estimate.transparency > 0.5
        ours += is_right(pick(estimate.depth, estimate.normals, estimate.confidence, found, camera.matrix), *truth)
        # The depth camera is even told where the glass is.
        sensor_m = np.where(frame.depth.depth_m > 0, frame.depth.depth_m, np.nan)
        normals = (
            normals_from_depth(torch.from_numpy(cv2.GaussianBlur(sensor_m, (7, 7), 0)), camera.rays())
            .permute(1, 2, 0)
            .numpy()
        )
        sensors += is_right(pick(sensor_m, normals, np.ones(glass.shape), glass, camera.matrix), *truth)
        if len(jitter_mm) < 4:
            jitter_mm.append(glass_jitter_mm(estimator, frame, glass))
    print(f"suction pose right: cdpr {ours} of {len(folders)}, depth camera {sensors} of {len(folders)}")
    print(f"glass depth on a still scene, standard deviation: {np.mean(jitter_mm):.2f} mm")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
