"""Four real full-resolution angle images are the truth for a mosaic cut from them."""

import numpy as np
import pytest
import torch

from cdpr_ros import read_frame
from cdpr_ros.polarization.mosaic import Pattern, demosaic


def stokes_of(angles, step):
    i0, i45, i90, i135 = np.reshape(angles, (4, 768 // step, step, 1024 // step, step, -1)).mean((2, 4, 5))
    return np.stack([(i0 + i45 + i90 + i135) / 4, (i0 - i90) / 2, (i45 - i135) / 2])


def errors(stokes, truth):
    """Mean AoLP error in degrees and mean DoLP error in percent."""
    ours, true = ((s[1] + 1j * s[2]) / s[0].clip(1e-3) for s in (stokes, truth))
    dolp_error = np.abs(ours).clip(0, 1) - np.abs(true).clip(0, 1)
    return np.array([np.degrees(np.abs(np.angle(ours * true.conj()))).mean() / 2, 100 * np.abs(dolp_error).mean()])


@pytest.mark.parametrize("step", [1, 2, 4])
@pytest.mark.parametrize(("bayer", "allowed"), [("", (1, 1)), ("rggb", (1, 1.2))], ids=["mono", "colour"])
def test_errors_against_polanalysers_best_method(data, bayer, allowed, step):
    """On a colour mosaic, its edge-directed VNG has the lower DoLP error."""
    polanalyser = pytest.importorskip("polanalyser")
    angles = read_frame(data / "raw" / "four_angles_bottles").picture.pixels
    rows, columns = np.indices(angles.shape[1:3])
    behind_polarizers = angles[np.array([[2, 1], [3, 0]])[rows % 2, columns % 2], rows, columns]
    in_colour = behind_polarizers[rows, columns, rows // 2 % 2 + columns // 2 % 2]
    raw = in_colour if bayer else behind_polarizers.mean(-1).round().astype(np.uint8)

    truth, family = stokes_of(angles, step), "COLOR_PolarRGB" if bayer else "COLOR_PolarMono"
    methods = [getattr(polanalyser, family + suffix) for suffix in ("", "_EA", "_VNG")]
    theirs = np.min([errors(stokes_of(polanalyser.demosaicing(raw, method), step), truth) for method in methods], 0)
    ours = errors(demosaic(torch.from_numpy(raw), Pattern(bayer), step, 1)[1].numpy(), truth)
    print(f"{family} at 1/{step}: ours {ours.round(3)}, polanalyser {theirs.round(3)}")
    assert (ours < theirs * allowed).all()
