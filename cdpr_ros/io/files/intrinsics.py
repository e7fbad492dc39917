"""Camera intrinsics from ROS calibration files, and from the same fields in CameraInfo messages."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError

_COEFFICIENT_COUNTS = {"plumb_bob": (4, 5, 8), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}


def camera_from_fields(
    width: int,
    height: int,
    k: Sequence[float],
    p: Sequence[float],
    model: str,
    d: Sequence[float],
    is_crop: bool = False,
) -> Camera:
    """Some drivers leave K or P empty, so P is used if K is missing."""
    matrix = np.array(k, float).reshape(3, 3)
    if not _is_calibrated(matrix):
        matrix, d = np.array(p, float).reshape(3, 4)[:, :3], ()
    if not _is_calibrated(matrix) or min(width, height) <= 0:
        raise InputError("the camera is not calibrated: its size or both of K and P are zero or NaN")
    distortion = tuple(map(float, d)) if any(d) or model == "equidistant" else ()
    if distortion and not (len(distortion) in _COEFFICIENT_COUNTS.get(model, ()) and np.isfinite(distortion).all()):
        raise InputError(
            f"distortion model '{model}' with coefficients {list(distortion)} cannot be used; "
            f"calibrate with one of {', '.join(_COEFFICIENT_COUNTS)}"
        )
    (fx, _, cx), (_, fy, cy) = matrix[:2].tolist()
    camera = Camera(width, height, fx, fy, cx, cy, distortion, fisheye=bool(distortion) and model == "equidistant")
    if _is_off_centre(camera) and not is_crop:
        raise InputError(
            f"the principal point ({cx:.0f}, {cy:.0f}) is far from the centre of the {width} x {height} image, "
            "so the calibration was made at another size; calibrate again"
        )
    return camera


def _is_off_centre(camera: Camera) -> bool:
    offsets = abs(camera.cx / camera.width - 0.5), abs(camera.cy / camera.height - 0.5)
    return max(offsets) > 0.5 or min(offsets) > 0.2


def _is_calibrated(matrix: np.ndarray) -> bool:
    return bool(np.isfinite(matrix).all() and matrix[0, 0] > 0 and matrix[1, 1] > 0)


def read_camera(path: Path) -> Camera:
    try:
        fields = yaml.safe_load(path.read_bytes()) or {}
        return camera_from_fields(
            int(fields["image_width"]),
            int(fields["image_height"]),
            fields["camera_matrix"]["data"],
            fields.get("projection_matrix", {"data": [0] * 12})["data"],
            fields.get("distortion_model", "plumb_bob"),
            [float(value) for value in fields["distortion_coefficients"]["data"]],
            fields.get("is_crop") is True,
        )
    except KeyError as error:
        raise InputError(f"{path} is not a ROS calibration file: it has no {error}") from error
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a ROS calibration file: {error}") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def write_camera(path: Path, camera: Camera) -> None:
    def matrix(values: np.ndarray) -> dict[str, object]:
        return {"rows": values.shape[0], "cols": values.shape[1], "data": values.ravel().tolist()}

    fields = {
        "image_width": camera.width,
        "image_height": camera.height,
        "camera_name": "polarization",
        "camera_matrix": matrix(camera.matrix),
        "distortion_model": _distortion_model(camera),
        "distortion_coefficients": matrix(np.array([camera.distortion or [0.0] * 5])),
        "rectification_matrix": matrix(np.eye(3)),
        "projection_matrix": matrix(camera.projection),
    }
    if _is_off_centre(camera):
        fields["is_crop"] = True
    path.write_text(yaml.safe_dump(fields, sort_keys=False, default_flow_style=None))


def _distortion_model(camera: Camera) -> str:
    if camera.fisheye:
        return "equidistant"
    return "rational_polynomial" if len(camera.distortion) > 5 else "plumb_bob"
