"""Text files of a few numbers: poses and planes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cdpr_ros.core.errors import InputError, SettingError
from cdpr_ros.core.options import ends_in_unit_quaternion, parse_numbers
from cdpr_ros.core.poses import pose_matrix, pose_numbers


def read_numbers(path: Path, count: int) -> tuple[float, ...]:
    """Empty if there is no such file."""
    return _parse(path, " ".join(_lines(path)), count) if path.exists() else ()


def read_pose(path: Path) -> np.ndarray | None:
    """None if there is no such file."""
    numbers = read_numbers(path, 7)
    return _pose(path, numbers) if numbers else None


def read_poses(path: Path) -> list[np.ndarray]:
    """One on each line."""
    return [_pose(path, numbers) for line in _lines(path) if (numbers := _parse(path, line, 7))]


def write_numbers(path: Path, numbers: Sequence[float]) -> None:
    np.savetxt(path, [numbers], fmt="%.7f")


def write_pose(path: Path, pose: np.ndarray) -> None:
    write_numbers(path, pose_numbers(pose))


def _pose(path: Path, numbers: tuple[float, ...]) -> np.ndarray:
    if not ends_in_unit_quaternion(numbers):
        raise InputError(f"{path} must end in a unit quaternion: x y z qx qy qz qw")
    return pose_matrix(numbers)


def _lines(path: Path) -> list[str]:
    return [line.partition("#")[0] for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines()]


def _parse(path: Path, text: str, count: int) -> tuple[float, ...]:
    try:
        return parse_numbers(str(path), text, count)
    except SettingError as error:
        raise InputError(str(error)) from error
