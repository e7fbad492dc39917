"""Depth, normals and point clouds of glass from a polarization camera."""

from __future__ import annotations

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

__path__ = extend_path(__path__, __name__)  # colcon generates `msg` and `srv` in another folder
__version__ = "0.2.0"
__all__ = ["CdprError", "Estimate", "Estimator", "Frame", "Scan", "read_frame"]

if TYPE_CHECKING:
    from cdpr_ros.core.errors import CdprError
    from cdpr_ros.frame import Frame
    from cdpr_ros.io.files.frames import read_frame
    from cdpr_ros.pipeline.estimate import Estimate
    from cdpr_ros.pipeline.estimator import Estimator
    from cdpr_ros.pipeline.scan import Scan

_MODULES = {
    "CdprError": "core.errors",
    "Estimate": "pipeline.estimate",
    "Estimator": "pipeline.estimator",
    "Frame": "frame",
    "Scan": "pipeline.scan",
    "read_frame": "io.files.frames",
}


def __getattr__(name: str) -> Any:
    """Import on first use: whoever only needs our messages or `cdpr --help` should not wait for torch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
