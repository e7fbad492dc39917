"""A raw 5-megapixel frame to AoLP and DoLP on the CPU, against polanalyser (pip install polanalyser matplotlib)."""

from functools import partial

import numpy as np
import polanalyser
import torch
from measuring import hardware, median_ms, rendered_frame

from cdpr_ros.polarization.mosaic import Pattern, demosaic
from cdpr_ros.polarization.stokes import aolp_from_stokes, dolp_from_stokes


def ours(raw: np.ndarray, bayer: str, step: int) -> tuple[torch.Tensor, torch.Tensor]:
    _, stokes = demosaic(torch.from_numpy(raw), Pattern(bayer), step, 255)
    return aolp_from_stokes(stokes), dolp_from_stokes(stokes)


def theirs(raw: np.ndarray, bayer: str) -> tuple[np.ndarray, np.ndarray]:
    angles = polanalyser.demosaicing(raw, polanalyser.COLOR_PolarRGB if bayer else polanalyser.COLOR_PolarMono)
    stokes = polanalyser.calcStokes(angles, np.radians([0, 45, 90, 135]))
    with np.errstate(invalid="ignore"):
        return polanalyser.cvtStokesToAoLP(stokes), polanalyser.cvtStokesToDoLP(stokes)


if __name__ == "__main__":
    print(hardware())
    for sensor, bayer in (("imx250mzr", ""), ("imx250myr", "rggb")):
        raw = rendered_frame("2448 x 2048", sensor).picture.pixels
        peer_ms = median_ms(partial(theirs, raw, bayer), seconds=4)
        print(f"{sensor}, polanalyser at full size: {peer_ms:.0f} ms")
        for name, step in (("full size", 1), ("612 x 512", 4)):
            our_ms = median_ms(partial(ours, raw, bayer, step))
            print(f"{sensor}, cdpr_ros at {name}: {our_ms:.1f} ms, {peer_ms / our_ms:.1f} times as fast")
