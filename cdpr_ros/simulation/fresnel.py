"""Polarization in closed form, for data that is made without tracing rays. The refractive index is 1.5."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from cdpr_ros.polarization.mosaic import Pattern

_INDEX = 1.5


def incidence(normals: Tensor, rays: Tensor) -> tuple[Tensor, Tensor]:
    """The incidence geometry of each ray (..., 3, H, W) on a surface with unit `normals`.

    Gives the cosine (..., 1, H, W), and cos and sin (..., 2, H, W) of twice the AoLP of reflected light. That
    light is s-polarized (perpendicular to the plane of incidence), so under perspective its angle does not follow
    from the normal's azimuth alone.
    """
    direction = rays / rays.square().sum(-3, keepdim=True).sqrt()
    x, y, z = direction.unbind(-3)
    level = x.hypot(z)
    right = torch.stack([z / level, 0 * y, -x / level], -3)
    up = torch.stack([x * y / level, -level, z * y / level], -3)
    cosine, rightward, upward = ((normals * axis).sum(-3, keepdim=True) for axis in (-direction, right, up))
    twice_azimuth = 2 * upward.atan2(rightward)
    return cosine.abs().clamp(max=1), -torch.cat([twice_azimuth.cos(), twice_azimuth.sin()], -3)


def reflectances(cosine: Tensor) -> tuple[Tensor, Tensor]:
    """Fresnel's equations: the reflectances for s-polarized and p-polarized light."""
    inside = (_INDEX**2 - 1 + cosine**2).sqrt()
    s_polarized, p_polarized = ((outside - inside) / (outside + inside) for outside in (cosine, _INDEX**2 * cosine))
    return s_polarized**2, p_polarized**2


def surface_polarization(normals: Tensor, rays: Tensor, is_specular: Tensor) -> Tensor:
    """S1 / S0 and S2 / S0 (2, H, W) of light after specular reflection, or after subsurface scattering."""
    cosine, axis = incidence(normals, rays)
    s_polarized, p_polarized = reflectances(cosine.clamp(min=1e-3))
    # Diffuse light is polarized by transmission out of the surface, and transmittance is 1 - reflectance.
    return (
        axis
        * (s_polarized - p_polarized)
        / torch.where(is_specular, s_polarized + p_polarized, s_polarized + p_polarized - 2)
    )


def mosaic_from_stokes(stokes: Tensor, pattern: Pattern) -> Tensor:
    """The intensity (H, W) at each sensor pixel, from Stokes (3 Stokes, 1 or 3 colours, H, W)."""
    light, period = torch.empty_like(stokes[0, 0]), pattern.period
    for row, column in np.ndindex(period, period):
        angle_deg, letter = pattern.filters(np.array(row), np.array(column))
        twice, colour = math.radians(2 * angle_deg), "rgb".index(str(letter)) if pattern.bayer else 0
        s0, s1, s2 = stokes[:, colour, row::period, column::period]
        light[row::period, column::period] = s0 + s1 * math.cos(twice) + s2 * math.sin(twice)
    return light
