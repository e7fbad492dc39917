"""What was wrong with a recorded frame's anchors, so that its frame folder is treated as the frame was."""

from __future__ import annotations

import math
from dataclasses import dataclass

from cdpr_ros.core.options import Options, option

FILE_NAME = "anchor_faults.yaml"


@dataclass(frozen=True)
class AnchorFaults(Options):
    depth: str = option("", "Why the depth camera gave no image.")
    plane: str = option("", "Why TF gave no table plane.")
    motion_error_m: float = option(0.0, "How far the scene may have moved since the depth image.", limits=(0, math.inf))

    @property
    def failed_anchors(self) -> dict[str, str]:
        return {kind: reason for kind, reason in (("depth", self.depth), ("plane", self.plane)) if reason}
