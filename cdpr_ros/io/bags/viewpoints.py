"""Chooses the views of a scan from a recording, in which most frames repeat the one before."""

from __future__ import annotations

from collections.abc import Iterable

from cdpr_ros.core.errors import InputError
from cdpr_ros.core.poses import apparent_motion_m
from cdpr_ros.frame import Frame
from cdpr_ros.io.bags.replay import RecordedFrame

_MAX_VIEWS = 20
_LEAST_SPACING_M = 0.04


def choose_viewpoints(recorded: Iterable[RecordedFrame]) -> dict[int, Frame]:
    """By their number in the bag: from each stretch of the camera's path, the frame at which it moved most slowly."""
    chosen: list[tuple[float, int, Frame]] = []  # with the speed
    spacing_m, previous, stretch_start, cause = _LEAST_SPACING_M, None, None, "it has no images"
    for number, each in enumerate(recorded):
        if not each.frame or (pose := each.frame.pose) is None:
            cause = "; ".join(each.frame.warnings) if each.frame else each.error
            continue
        speed = apparent_motion_m(previous, pose) if previous is not None else float("inf")
        previous = pose
        if stretch_start is None or apparent_motion_m(stretch_start, pose) > spacing_m:
            stretch_start = pose
            chosen.append((speed, number, each.frame))
        else:
            chosen[-1] = min(chosen[-1], (speed, number, each.frame))
        if len(chosen) > _MAX_VIEWS:
            chosen, spacing_m = [min(chosen[at : at + 2]) for at in range(0, len(chosen), 2)], 2 * spacing_m
    if not chosen:
        raise InputError(f"no frame of the bag has a pose: {cause}")
    return {number: frame for _, number, frame in chosen}
