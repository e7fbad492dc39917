"""Kriging: the best linear estimate of Stokes from mosaic pixels, for images with natural statistics.

Brightness, colour and polarization are modelled as random fields whose differences grow with distance.
Brightness has the most detail, so high-frequency variation at an edge is mostly attributed to brightness and not
to polarization. Linear gradients are reproduced exactly.
"""

from __future__ import annotations

import numpy as np

# The strength of each field, relative to brightness: polarization, each colour on its own, and noise.
_MONO, _COLOUR = (0.5, 0.0, 0.3), (0.15, 0.3, 0.1)


def interpolation_weights(
    rows: np.ndarray, columns: np.ndarray, angles_deg: np.ndarray, colours: np.ndarray, block: int, step: int
) -> np.ndarray:
    """(1 or 3 colours, 3 Stokes, block / step, block / step, N), from N pixels to means over squares of `step`."""
    colour_masks = np.array([colours == name for name in "rgb" if name in colours], float)
    polarization, own_colour, noise = _COLOUR if len(colour_masks) == 3 else _MONO
    angle_basis = np.stack([np.ones(len(rows)), np.cos(np.radians(2 * angles_deg)), np.sin(np.radians(2 * angles_deg))])
    channel_covariance = (
        1 + own_colour * colour_masks.T @ colour_masks + polarization * angle_basis[1:].T @ angle_basis[1:]
    )
    covariance = -np.hypot(rows[:, None] - rows, columns[:, None] - columns) * channel_covariance + noise * np.eye(
        len(rows)
    )
    gradients = np.einsum("cn,sn,gn->csgn", colour_masks, angle_basis, [angle_basis[0], rows, columns]).reshape(
        -1, len(rows)
    )
    system = np.block([[covariance, gradients.T], [gradients, np.zeros((len(gradients),) * 2)]])

    # Each colour's S0, S1 and S2 at each of the block's pixels.
    y, x = np.indices((block, block))[..., None]
    fields = np.stack(np.broadcast_arrays(1 + own_colour * colour_masks, *polarization * angle_basis[1:, None]), axis=1)
    to_pixels = np.einsum("csn,yxn->csyxn", fields, -np.hypot(rows - y, columns - x))
    exact = np.einsum("cd,st,yxg->csyxdtg", np.eye(len(colour_masks)), np.eye(3), np.dstack([np.ones_like(y), y, x]))
    targets = np.concatenate([to_pixels, exact.reshape(*to_pixels.shape[:4], -1)], axis=-1)
    weights = (targets @ np.linalg.inv(system))[..., : len(rows)]

    return weights.reshape(-1, 3, block // step, step, block // step, step, len(rows)).mean((3, 5))
