import numpy as np
import pytest
import torch

pytest.importorskip("numba", reason="the train extra is not installed")

from cdpr_ros.geometry.surfaces import normals_from_depth
from cdpr_ros.simulation.scenes import shapes
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.layout import random_scene
from cdpr_ros.simulation.scenes.scene import Material, Part, Scene, View, Workspace
from cdpr_ros.simulation.scenes.views import random_view
from cdpr_ros.simulation.tracer.packed_scene import pack_scene
from cdpr_ros.simulation.tracer.tracer import Tracer

EVEN_SKY = np.ones((64, 128, 3))
WHITE = np.ones((1, 1, 3))


def tracer(*parts, sky=EVEN_SKY):
    return Tracer(pack_scene(Scene(list(parts), sky)), torch.device("cpu"))


def stokes_of(tracer, incidence_deg, roll_deg=0.0):
    """Grey Stokes vector of the origin, seen through a narrow lens."""
    angle = np.radians(incidence_deg)
    view = View.looking_at(np.array([0, -np.sin(angle), np.cos(angle)]), np.zeros(3), 0.2, np.radians(roll_deg))
    return torch.stack([tracer.trace(view, (2, 2), 1024, seed).stokes for seed in range(50)]).mean((0, 2, 3, 4)).numpy()


@pytest.fixture(scope="module")
def pane():
    """Glass over a black floor: only what it reflects reaches the camera."""
    glass = Part(shapes.box(1, 1, 0.002).moved(0, 0, -0.002), Material.GLASS, WHITE, 0, refractive_index=1.5)
    return tracer(glass, Part(shapes.box(50, 50, 0.1).moved(0, 0, -0.2), Material.METAL, 0 * WHITE))


@pytest.mark.parametrize("incidence_deg", [20, 40, 56.3, 70])
def test_a_pane_reflects_as_fresnel_says(pane, incidence_deg):
    incident = np.radians(incidence_deg)
    refracted = np.arcsin(np.sin(incident) / 1.5)
    one_face = np.array([f(incident - refracted) / f(incident + refracted) for f in (np.sin, np.tan)]) ** 2
    across, along = 2 * one_face / (1 + one_face)
    s0, s1, s2 = stokes_of(pane, incidence_deg)
    assert s0 == pytest.approx((across + along) / 2, rel=0.01)
    assert s1 / s0 == pytest.approx((across - along) / (across + along), abs=0.01)
    assert s2 / s0 == pytest.approx(0, abs=0.01)


def test_a_camera_turned_clockwise_sees_the_angle_turn_counter_clockwise(pane):
    _, s1, s2 = stokes_of(pane, 56.3, roll_deg=30)
    assert np.degrees(np.arctan2(s2, s1) / 2) == pytest.approx(30, abs=0.5)


@pytest.mark.parametrize(
    ("material", "details", "reference"),
    [
        (Material.GLASS, (WHITE, 0, 1.5), {"type": "dielectric", "int_ior": 1.5, "ext_ior": 1.0}),
        (
            Material.METAL,
            (WHITE, 0.2, 2.8, 3.2),
            {"type": "roughconductor", "distribution": "ggx", "alpha": 0.2, "eta": 2.8, "k": 3.2},
        ),
        (
            Material.PLASTIC,
            (0.2 * WHITE, 0.2, 1.5),
            {"type": "pplastic", "distribution": "ggx", "alpha": 0.2, "int_ior": 1.5, "diffuse_reflectance": 0.2},
        ),
    ],
)
def test_a_sphere_under_a_bright_window_looks_as_it_does_in_mitsuba(material, details, reference):
    mi = pytest.importorskip("mitsuba")
    mi.set_variant("scalar_spectral_polarized")
    sky = np.full((64, 128, 3), 0.1, np.float32)
    sky[:20] = 1
    angle = np.linspace(0, np.pi, 60)
    ball = shapes.lathe(np.column_stack([np.sin(angle), -np.cos(angle)]), segments=120)
    view = View.looking_at(np.array([0, -6.0, 1]), np.zeros(3), 16, roll_rad=0.4)
    ours = tracer(Part(ball, material, *details), sky=sky).trace(view, (12, 12), 1024).stokes.mean(1).numpy()

    pose = mi.ScalarTransform4f().look_at(view.position.tolist(), [0, 0, 0], (-view.rotation[:, 1]).tolist())
    film = {"type": "hdrfilm", "width": 12, "height": 12, "rfilter": {"type": "box"}}
    scene = {
        "type": "scene",
        "integrator": {"type": "stokes", "integrator": {"type": "path", "max_depth": 16}},
        "sensor": {"type": "perspective", "fov": 16, "to_world": pose, "film": film},
        "sky": {"type": "envmap", "bitmap": mi.Bitmap(sky), "to_world": mi.ScalarTransform4f().rotate([1, 0, 0], 90)},
        "ball": {"type": "sphere", "bsdf": reference},
    }
    theirs = np.array(mi.render(mi.load_dict(scene), spp=2048))[..., 3:12].reshape(12, 12, 3, 3).mean(-1)
    theirs = theirs.transpose(2, 0, 1)
    assert np.abs(ours[0] - theirs[0]).mean() < 0.06 * theirs[0].mean()
    assert np.abs(ours[1:] - theirs[1:]).mean() < 0.15 * np.abs(theirs[1:]).mean()


def test_true_depth_and_normals_agree():
    rng = np.random.default_rng(0)
    scene, view = random_scene(rng, Assets()), random_view(rng, Workspace())
    traced = tracer(*scene.parts).trace(view, (240, 320), 8)
    cosine = (normals_from_depth(traced.depth_m, view.camera(320, 240).rays()) * traced.normals).sum(0)
    assert cosine[traced.glass].median() > 0.99
    assert (traced.depth_behind_glass_m > traced.depth_m)[traced.glass].float().mean() > 0.99


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_traces_what_the_cpu_does():
    rng = np.random.default_rng(0)
    stage, view = pack_scene(random_scene(rng, Assets())), random_view(rng, Workspace())
    cpu, gpu = (Tracer(stage, torch.device(name)).trace(view, (96, 128), 16) for name in ("cpu", "cuda"))
    assert (gpu.stokes.cpu() - cpu.stokes).abs().mean() < 0.01 * cpu.stokes.abs().mean()
    assert (gpu.depth_m.cpu() - cpu.depth_m).abs().quantile(0.99) < 1e-5
