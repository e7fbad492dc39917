"""The file of a sensor's dark and flat-field corrections: a NumPy archive."""

from __future__ import annotations

import zlib
from functools import lru_cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from cdpr_ros.core.errors import InputError
from cdpr_ros.frame import MAX_PIXELS, Correction

_FORMAT_VERSION = 1
_MAX_BYTES = 2 * 4 * MAX_PIXELS + 10_000  # two float32 maps


def write_correction(path: Path, correction: Correction, pixel_type: str) -> None:
    with path.open("xb") as file:
        np.savez(
            file, format_version=_FORMAT_VERSION, pixel_type=pixel_type, dark=correction.dark, gain=correction.gain
        )


def read_correction(path: Path, shape: tuple[int, ...], pixel_type: str) -> Correction:
    """Load a correction, and check that it was made for frames of this shape and pixel type."""
    correction, saved_type = load_correction(path)
    if (correction.dark.shape, saved_type) != (shape, pixel_type):
        raise InputError(
            f"{path} is for {saved_type} frames of shape {correction.dark.shape}, "
            f"but this one is {pixel_type} {shape}; "
            "calibrate the sensor with the settings that the camera runs with"
        )
    return correction


def load_correction(path: Path) -> tuple[Correction, str]:
    try:
        return _load(path, path.stat().st_mtime_ns)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile, MemoryError, OverflowError, zlib.error) as error:
        raise InputError(f"{path} is damaged, or is not a file from `cdpr calibrate sensor`") from error


@lru_cache(maxsize=2)
def _load(path: Path, _mtime_ns: int) -> tuple[Correction, str]:
    with np.load(path) as fields:
        if sum(member.file_size for member in fields.zip.infolist()) > _MAX_BYTES:
            raise ValueError("larger than any sensor")
        if fields["format_version"] != _FORMAT_VERSION:
            raise InputError(f"{path} is in format {fields['format_version']}; update cdpr_ros")
        return Correction(fields["dark"], fields["gain"]), str(fields["pixel_type"])
