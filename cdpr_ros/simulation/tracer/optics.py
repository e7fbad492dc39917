"""Mueller calculus for surfaces. Circular polarization, which the camera cannot see, is left out."""

from __future__ import annotations

import math
from typing import NamedTuple

from numba import float32

from cdpr_ros.simulation.tracer.vectors import Vector, add, around, compiled, cross, dot, scale, unit, vector


class Response(NamedTuple):
    """The camera's Stokes vector for one unit of S0, of S1 and of S2 coming back along a path."""

    s0: Vector
    s1: Vector
    s2: Vector
    axis: Vector  # perpendicular to the path; light polarized along it has positive S1


@compiled
def reflection(cosine: float, index: float, extinction: float = 0.0) -> Vector:
    """Fresnel's equations as the Mueller elements m00, m01 and m22, for glass, total reflection and metal."""
    one, half = float32(1), float32(0.5)
    cosine, index, extinction = min(float32(cosine), one), float32(index), float32(extinction)
    sine2 = one - cosine * cosine
    # p + iq is the complex index times the cosine of the refracted angle.
    real = index * index - extinction * extinction - sine2
    modulus = math.hypot(real, float32(2) * index * extinction)
    p, q2 = math.sqrt(half * (modulus + real)), half * (modulus - real)
    s_reflectance = ((cosine - p) ** 2 + q2) / ((cosine + p) ** 2 + q2)
    factor = s_reflectance / ((p * cosine + sine2) ** 2 + q2 * cosine**2)
    p_reflectance = factor * ((p * cosine - sine2) ** 2 + q2 * cosine**2)
    return vector(
        half * (s_reflectance + p_reflectance),
        half * (s_reflectance - p_reflectance),
        factor * (sine2**2 - modulus * cosine**2),
    )


@compiled
def transmission(reflected: Vector) -> Vector:
    transmittance = float32(1) - reflected[0]
    return vector(transmittance, -reflected[1], math.sqrt(max(transmittance**2 - reflected[1] ** 2, float32(0))))


@compiled
def after(response: Response, mueller: Vector, direction: Vector, normal: Vector) -> Response:
    """The response once a path along `direction` has met an interface."""
    axis = unit(add(cross(normal, direction), response.axis, 1e-6))  # at normal incidence, any axis works
    cosine, sine = dot(axis, response.axis), dot(axis, cross(response.axis, direction))
    cosine2, sine2 = cosine * cosine - sine * sine, float32(2) * cosine * sine
    s1, s2 = add(scale(response.s1, cosine2), response.s2, sine2), add(scale(response.s2, cosine2), response.s1, -sine2)
    m00, m01, m22 = mueller
    return Response(add(scale(response.s0, m00), s1, m01), add(scale(s1, m00), response.s0, m01), scale(s2, m22), axis)


@compiled
def reflected(direction: Vector, normal: Vector) -> Vector:
    return add(direction, normal, float32(-2) * dot(direction, normal))


@compiled
def refracted(direction: Vector, normal: Vector, index: float) -> Vector:
    cosine = -dot(direction, normal)
    inside = math.sqrt(max(index * index - float32(1) + cosine * cosine, float32(0)))
    return unit(add(direction, normal, cosine - inside))


@compiled
def sample_ggx_normal(normal: Vector, roughness: float, u: float, v: float) -> Vector:
    """A micro-facet's normal under the GGX distribution."""
    return around(normal, math.sqrt((1 - u) / (1 + (roughness**2 - 1) * u)), v)


@compiled
def gloss(direction: Vector, facet: Vector, normal: Vector, roughness: float) -> tuple[float, float]:
    """For the reflection off `facet`: its density under `sample_ggx_normal`, and its weight before Fresnel's factor."""
    one, roughness2 = float32(1), float32(roughness) ** 2
    tilt, incidence = dot(facet, normal), -dot(direction, facet)
    towards, away = -dot(direction, normal), dot(reflected(direction, facet), normal)
    if min(incidence, towards, away) <= 0:
        return float32(0), float32(0)
    density = roughness2 * tilt / (float32(4 * math.pi) * incidence * (one + (roughness2 - one) * tilt**2) ** 2)
    unmasked = _smith_g1(towards, roughness2) * _smith_g1(away, roughness2)
    return density, unmasked * incidence / (towards * tilt)


@compiled
def _smith_g1(cosine: float, roughness2: float) -> float:
    return float32(2) * cosine / (cosine + math.sqrt(roughness2 + (float32(1) - roughness2) * cosine**2))
