"""The fields of `Status.msg` that describe one frame, for the node and for bags."""

from __future__ import annotations

import math
from typing import Any

from cdpr_ros.pipeline.estimate import Estimate

FRAME_COUNTS = ("frames_received", "frames_processed", "frames_skipped", "frames_rejected")
_NO_CLOUD = {"has_cloud": False, "anchor": "", "anchor_residual_m": math.nan, "anchor_inlier_share": math.nan}
_NO_TIMINGS = dict.fromkeys(("polarization_ms", "model_ms", "geometry_ms", "latency_ms"), 0.0)


def processed_status(estimate: Estimate, latency_ms: float) -> dict[str, Any]:
    fields = _NO_CLOUD | {"has_cloud": not estimate.reason, "reason": estimate.reason, "sensor": estimate.sensor}
    if fit := estimate.anchor:
        fields |= {"anchor": fit.kind, "anchor_residual_m": fit.residual_m, "anchor_inlier_share": fit.inlier_share}
    return fields | {f"{stage}_ms": value for stage, value in estimate.timings_ms.items()} | {"latency_ms": latency_ms}


def rejected_status(cause: str) -> dict[str, Any]:
    return _NO_CLOUD | _NO_TIMINGS | {"reason": f"dropped a frame: {cause}", "sensor": ""}
