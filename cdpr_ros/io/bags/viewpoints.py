"""Chooses the views of a scan from a recording, in which most frames repeat the one before."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cdpr_ros.core.errors import InputError
from cdpr_ros.core.poses import apparent_motion_m, stands_still
from cdpr_ros.frame import Frame
from cdpr_ros.io.bags.replay import RecordedFrame

_MAX_VIEWS = 20
_LEAST_SPACING_M = 0.04


class _Candidate(NamedTuple):
    motion_m: float  # since the frame before
    number: int
    is_still: bool
    pose: np.ndarray
    frame: Frame


def choose_viewpoints(recorded: Iterable[RecordedFrame]) -> dict[int, Frame]:
    """By their number in the bag: from each stretch of the camera's path, the frame at which it moved most slowly.

    If the camera stopped at three or more places, only those count.
    """
    chosen: list[_Candidate] = []
    spacing_m, stretch_start, cause = _LEAST_SPACING_M, None, "it has no images"
    previous_pose, previous_ns = None, 0
    for number, each in enumerate(recorded):
        if not each.frame or (pose := each.frame.pose) is None:
            cause = "; ".join(each.frame.warnings) if each.frame else each.error
            continue
        candidate = _Candidate(math.inf, number, False, pose, each.frame)
        if previous_pose is not None:
            is_still = stands_still(previous_pose, pose, each.time_ns - previous_ns)
            candidate = _Candidate(apparent_motion_m(previous_pose, pose), number, is_still, pose, each.frame)
        previous_pose, previous_ns = pose, each.time_ns
        if stretch_start is None or apparent_motion_m(stretch_start, pose) > spacing_m:
            stretch_start = pose
            chosen.append(candidate)
        else:
            chosen[-1] = min(chosen[-1], candidate)
        if len(chosen) > _MAX_VIEWS:
            chosen[:-1] = _preferring_stops(chosen[:-1])
        if len(chosen) > _MAX_VIEWS:
            chosen, spacing_m = [min(chosen[at : at + 2]) for at in range(0, len(chosen), 2)], 2 * spacing_m
    if not chosen:
        raise InputError(f"no frame of the bag has a pose: {cause}")
    return {each.number: each.frame for each in _preferring_stops(chosen)}


def _preferring_stops(candidates: list[_Candidate]) -> list[_Candidate]:
    """An arm also rests before and after a sweep, so two stops say nothing about where the views were meant to be."""
    stops: list[_Candidate] = []
    for each in candidates:
        if each.is_still and all(apparent_motion_m(each.pose, stop.pose) > _LEAST_SPACING_M / 2 for stop in stops):
            stops.append(each)
    return stops if len(stops) > 2 else candidates
