"""Camera intrinsics from the calibration files of ROS, OpenCV and Kalibr, and from CameraInfo messages."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.core.yaml_files import read_small_file, read_yaml

_COEFFICIENT_COUNTS = {"plumb_bob": (4, 5, 8), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
_MODEL_NAMES = {"fisheye": "equidistant", "equi": "equidistant", "kannala_brandt": "equidistant"} | dict.fromkeys(
    ("pinhole", "radtan", "none"), "plumb_bob"
)


def camera_from_fields(
    width: int,
    height: int,
    k: Sequence[float],
    p: Sequence[float],
    model: str,
    d: Sequence[float],
    is_crop: bool = False,
    of_depth: bool = False,
) -> Camera:
    """Some drivers leave K or P empty, so P is used if K is missing."""
    matrix = np.array(k, float).reshape(3, 3)
    rectified = np.array(p, float).reshape(3, 4)[:, :3]
    # Stereo depth is rectified: P describes it, while K and D are of the raw image.
    if not _is_calibrated(matrix) or (of_depth and _is_calibrated(rectified) and not np.allclose(rectified, matrix)):
        matrix, d = rectified, ()
    if not _is_calibrated(matrix) or min(width, height) <= 0:
        raise InputError("the camera is not calibrated: its size or both of K and P are zero or NaN")
    model = _MODEL_NAMES.get(model.lower(), model.lower())
    distortion = tuple(map(float, d)) if any(d) or model == "equidistant" else ()
    if model == "equidistant" and not any(distortion[4:]):  # ROS's calibrator pads them with a zero
        distortion = distortion[:4]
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


def read_named_camera(setting: str) -> Camera | None:
    """The calibration that a setting names, if it is not empty."""
    return read_camera(Path(setting).expanduser()) if setting else None


def read_camera(path: Path, of_depth: bool = False) -> Camera:
    try:
        fields = _read_xml(path) if path.suffix.lower() == ".xml" else read_yaml(path)
        return _from_kalibr(fields) if "cam0" in fields else _from_ros_or_opencv(fields, of_depth)
    except KeyError as error:
        raise InputError(f"{path} is not a calibration file of ROS, OpenCV or Kalibr: it has no {error}") from error
    except (TypeError, ValueError, AttributeError, OverflowError, ElementTree.ParseError) as error:
        raise InputError(f"{path} is not a calibration file of ROS, OpenCV or Kalibr: {error}") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read_xml(path: Path) -> dict[str, Any]:
    nodes = ElementTree.fromstring(read_small_file(path))
    return {node.tag: {child.tag: child.text for child in node} or (node.text or "").strip() for node in nodes}


def _from_kalibr(cameras: dict[str, Any]) -> Camera:
    if len(cameras) > 1:
        raise InputError(f"it calibrates {' and '.join(cameras)}; save a copy that has only this camera, as cam0")
    fields = cameras["cam0"]
    if fields["camera_model"] != "pinhole":
        raise InputError(f"Kalibr's {fields['camera_model']} model cannot be used; use pinhole-radtan or pinhole-equi")
    (fx, fy, cx, cy), (width, height) = fields["intrinsics"], map(int, fields["resolution"])
    matrix, coefficients = [fx, 0, cx, 0, fy, cy, 0, 0, 1], _numbers(fields["distortion_coeffs"])
    return camera_from_fields(width, height, matrix, [0] * 12, fields["distortion_model"], coefficients)


def _from_ros_or_opencv(fields: dict[str, Any], of_depth: bool) -> Camera:
    """The other names are those of OpenCV's samples and tools, and of `ros2 topic echo`."""

    def field(*names: str) -> Any:
        return fields[next((name for name in names if name in fields), names[0])]

    size = fields.get("cameraResolution") or fields.get("image_size")
    width, height = map(int, _numbers(size or [field("image_width", "width"), field("image_height", "height")]))
    matrix = field("camera_matrix", "cameraMatrix", "K", "k")
    coefficients = _numbers(field("distortion_coefficients", "dist_coeffs", "distCoeffs", "D", "d"))
    model = fields.get("distortion_model") or fields.get("camera_model")
    if not model and "fisheye_model" in fields:
        model = "fisheye" if int(fields["fisheye_model"]) else None
    elif not model and "dt" in matrix and len(coefficients) == 4 and any(coefficients):
        raise InputError(
            "four coefficients may describe either lens model; add distortion_model: equidistant or plumb_bob"
        )
    model = model or ("rational_polynomial" if len(coefficients) > 5 else "plumb_bob")
    projection = _numbers(fields.get("projection_matrix") or fields.get("p", [0] * 12))
    return camera_from_fields(
        width, height, _numbers(matrix), projection, model, coefficients, fields.get("is_crop") is True, of_depth
    )


def _numbers(matrix: Any) -> list[float]:
    values = matrix["data"] if isinstance(matrix, dict) else matrix
    return np.array(values.split() if isinstance(values, str) else values, float).ravel().tolist()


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
