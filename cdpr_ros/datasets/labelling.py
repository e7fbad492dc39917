"""Writes a scan's view as a training frame. Its labels come from the model and the other views, not from a person."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from scipy import ndimage

from cdpr_ros.core.device import to_numpy
from cdpr_ros.datasets.ground_truth import DEPTH_FILES, write_frame_folder
from cdpr_ros.datasets.objects import GroundTruthObject
from cdpr_ros.io.files.images import depth_as_uint16
from cdpr_ros.pipeline.anchors import DepthAnchor
from cdpr_ros.pipeline.estimate import Estimate

_LEAST_CONFIDENCE = 0.2  # a stricter limit keeps only the pixels that the model already gets right
_MAX_UNASSIGNED, _MAX_MARGIN_M = 0.1, 0.025


def write_labelled_frame(folder: Path, estimate: Estimate, pose: np.ndarray) -> None:
    """Rectified, at the size of the outputs. A depth that the scan is not sure of is 0, which means unknown."""
    assert estimate.depth is not None
    assert estimate.instances is not None
    assert estimate.objects is not None
    is_sure = ndimage.minimum_filter(estimate.confidence, 3) >= _LEAST_CONFIDENCE
    glass = estimate.transparency > 0.5
    images = {
        "rgb": _as_uint16(to_numpy(estimate.observation.image.rgb.permute(1, 2, 0))),
        "depth": depth_as_uint16(estimate.depth * is_sure, DEPTH_FILES["depth.png"]),
        "material": np.uint8(255) * glass,
    }
    # Objects are labelled only if all are known well, since a missing one would be learned as background.
    is_complete = np.count_nonzero(glass & (estimate.instances == 0)) <= _MAX_UNASSIGNED * np.count_nonzero(glass)
    if has_objects := is_complete and all(each.margin_m < _MAX_MARGIN_M for each in estimate.objects):
        images["instances"] = estimate.instances
    if estimate.aolp is not None and estimate.dolp is not None:
        images |= {"aolp": _as_uint16(estimate.aolp / np.pi), "dolp": _as_uint16(estimate.dolp)}
    for anchor in estimate.observation.anchors:
        if isinstance(anchor, DepthAnchor):
            images["sensor_depth"] = depth_as_uint16(to_numpy(anchor.depth_m), 1000)
    objects = [GroundTruthObject.around(each, each.id) for each in estimate.objects]
    plane = () if estimate.table_plane is None else tuple(estimate.table_plane)
    write_frame_folder(folder, images, estimate.observation.camera, plane, pose, objects if has_objects else None)


def _as_uint16(fractions: np.ndarray) -> np.ndarray:
    return (np.nan_to_num(fractions).clip(0, 1) * 65535 + 0.5).astype(np.uint16)
