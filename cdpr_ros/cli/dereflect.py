"""Remove the reflection from a frame that was taken through glass."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cdpr_ros.cli.flags import add_flags, read_flags
from cdpr_ros.core.errors import InputError, SettingError
from cdpr_ros.core.settings import FileSettings, RawFormat

_SETTINGS = ("sensor", "device", "precision", "dereflect_model", *dict(RawFormat.options()))


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="A raw mosaic file or a frame folder.")
    parser.add_argument(
        "--out", required=True, type=Path, metavar="PNG", help="Output image: linear, 16-bit, full size."
    )
    add_flags(parser, FileSettings, only=_SETTINGS)


def run(arguments: Namespace) -> int:
    settings, out = read_flags(arguments, FileSettings), arguments.out
    if out.suffix.lower() != ".png":
        raise SettingError(f"--out must name a .png file, not {out}")
    if out.exists() and out.resolve().is_relative_to(arguments.input.resolve()):
        raise InputError(f"{out} is part of the input; choose another --out")

    import numpy as np

    from cdpr_ros.core.writing import atomically
    from cdpr_ros.io.files.frames import read_frame
    from cdpr_ros.io.files.images import write_png
    from cdpr_ros.models.reflection.remover import ReflectionRemover
    from cdpr_ros.models.runtime import Runtime
    from cdpr_ros.polarization.image import decode_by_colour

    picture = read_frame(arguments.input, **settings.values_of(RawFormat)).picture
    runtime = Runtime.choose(settings.device, settings.precision)
    if (stokes := decode_by_colour(picture, picture.size, settings.sensor, runtime.device)) is None:
        raise InputError(
            f"{arguments.input} holds no polarization, which is needed to separate a reflection from the scene"
        )
    light = ReflectionRemover(settings.dereflect_model, runtime).transmission(stokes)
    with atomically(out) as path:
        write_png(path, (65535 * light).round().permute(1, 2, 0).squeeze(2).cpu().numpy().astype(np.uint16))
    return 0
