import numpy as np
import pytest

pytest.importorskip("mitsuba", reason="the train extra is not installed")

from cdpr_ros.cli.main import main
from cdpr_ros.training.rendering import shapes
from cdpr_ros.training.rendering.layout import Part, Scene, View
from cdpr_ros.training.rendering.stage import Stage, can_render
from cdpr_ros.training.rendering.tracer import trace_stokes
from cdpr_ros.training.samples import read_sample

pytestmark = pytest.mark.skipif(not can_render(), reason="Mitsuba needs a recent LLVM")

EVEN_SKY = np.ones((8, 16, 3))


def stokes_of(stage, incidence_deg, roll_deg=0.0):
    """Grey Stokes vector of the origin, seen through a narrow lens."""
    angle = np.radians(incidence_deg)
    view = View.looking_at(np.array([0, -np.sin(angle), np.cos(angle)]), np.zeros(3), 0.2, np.radians(roll_deg))
    return trace_stokes(stage, view, 16, 16, 64).mean((1, 2, 3))


@pytest.fixture(scope="module")
def pane():
    """Glass over a black floor: only what it reflects reaches the camera."""
    glass = Part(shapes.box(1, 1, 0.002).moved(0, 0, -0.002), "glass", np.ones((1, 1, 3)), refractive_index=1.5)
    floor = Part(shapes.box(50, 50, 0.1).moved(0, 0, -0.2), "metal", np.zeros((1, 1, 3)))
    return Stage(Scene([glass, floor], EVEN_SKY))


@pytest.mark.parametrize("incidence_deg", [20, 40, 56.3, 70])
def test_a_pane_reflects_as_fresnel_says(pane, incidence_deg):
    incident = np.radians(incidence_deg)
    refracted = np.arcsin(np.sin(incident) / 1.5)
    one_face = np.array([f(incident - refracted) / f(incident + refracted) for f in (np.sin, np.tan)]) ** 2
    across, along = 2 * one_face / (1 + one_face)
    sky = trace_stokes(pane, View.looking_at(np.array([0, 0, 1.0]), np.array([0, 1, 2.0]), 1), 16, 16, 64)[0].mean()
    s0, s1, s2 = stokes_of(pane, incidence_deg)
    assert s0 / sky == pytest.approx((across + along) / 2, rel=0.03)
    assert s1 / s0 == pytest.approx((across - along) / (across + along), abs=0.02)
    assert s2 / s0 == pytest.approx(0, abs=0.01)


def test_a_camera_turned_clockwise_sees_the_angle_turn_counter_clockwise(pane):
    _, s1, s2 = stokes_of(pane, 56.3, roll_deg=30)
    assert np.degrees(np.arctan2(s2, s1) / 2) == pytest.approx(30, abs=0.5)


def test_rendered_folders_are_consistent_and_a_second_run_restores_what_is_missing(tmp_path):
    flags = ["--scenes", "1", "--views", "2", "--width", "64", "--height", "48", "--seed", "3"]
    command = ["render", "--out", str(tmp_path), *flags]
    assert main(command) == 0
    first, second = sorted(tmp_path.iterdir())
    sample = read_sample(second, (48, 64))
    table_normal = sample.normals[:, sample.support[0] > 0].median(1).values
    assert sample.support.mean() > 0.2
    assert np.allclose(table_normal, np.loadtxt(second / "table_plane.txt")[:3], atol=0.01)

    kept_at = (first / "raw.png").stat().st_mtime_ns
    moved = second.rename(tmp_path / "moved")
    assert main(command) == 0
    assert (second / "raw.png").read_bytes() == (moved / "raw.png").read_bytes()
    assert (first / "raw.png").stat().st_mtime_ns == kept_at
