import numpy as np
import pytest
import torch
from torch.nn import functional

pytest.importorskip("numba", reason="the train extra is not installed")

from cdpr_ros.datasets.ground_truth import GroundTruth
from cdpr_ros.datasets.objects import GroundTruthObject
from cdpr_ros.frame import DepthReading, Developed, Frame
from cdpr_ros.polarization.display import to_display
from cdpr_ros.polarization.image import PolarImage
from cdpr_ros.simulation.batch_rng import BatchRng
from cdpr_ros.simulation.scenes import shapes
from cdpr_ros.simulation.scenes.scene import Material, Part, Scene, View
from cdpr_ros.simulation.tracer.packed_scene import pack_scene
from cdpr_ros.simulation.tracer.tracer import Tracer
from cdpr_ros.training.augmentation import photographed, reframed
from cdpr_ros.training.samples import Samples

SIZE = (96, 128)


def ball_on_table(x, roll_rad, fov_deg):
    dark = np.full((1, 1, 3), 0.02)
    ball = Part(shapes.ellipsoid(0.1, 0.2).moved(x, 0, 0), Material.PLASTIC, dark, 0.03, instance=1)
    table = Part(shapes.box(9, 9, 1).moved(0, 0, -1), Material.PLASTIC, dark, 0.03)
    tracer = Tracer(pack_scene(Scene([ball, table], np.ones((32, 64, 3)))), torch.device("cpu"))
    view = View.looking_at(np.array([0, -0.5, 0.6]), np.zeros(3), fov_deg, roll_rad)
    traced = tracer.trace(view, SIZE, 64)
    image = PolarImage(to_display(traced.stokes[0]), traced.stokes.mean(1))
    camera = view.camera(*SIZE[::-1])
    frame = Frame(Developed(np.zeros((*SIZE, 3))), camera, DepthReading(traced.depth_m.numpy()), view.table_plane)
    ball = GroundTruthObject(1, (x, 0, 0.1), (0, 0, 1), 0.2, 0.2).transformed(np.linalg.inv(view.pose))
    truth = GroundTruth(
        traced.depth_m.numpy(), None, traced.normals.permute(1, 2, 0).numpy(), traced.instances.numpy(), [ball]
    )
    samples = Samples.of_frame(frame, image, truth, SIZE)
    return Samples._make(field.float() for field in samples)


def changed(samples, mirror, turn_rad, zoom=1.0, slide=(0.0, 0.0)):
    return reframed(samples, *(torch.tensor([value]) for value in (mirror, turn_rad, zoom, slide)))


@pytest.mark.parametrize("mirror", [False, True])
def test_a_turned_or_mirrored_frame_is_what_such_a_camera_records(mirror):
    result = changed(ball_on_table(0.08, 0.1, 60), mirror, 0.3)
    sign = -1 if mirror else 1
    truth = ball_on_table(sign * 0.08, sign * 0.4, np.degrees(2 * np.arctan(float(result.view_reach[0, 0]))))
    assert (result.depth_m - truth.depth_m).abs().quantile(0.9) < 0.001
    assert (result.normals - truth.normals).abs().quantile(0.9) < 0.02
    assert (result.polarized - truth.polarized).abs().mean() < 0.15 * truth.polarized.abs().mean()
    torch.testing.assert_close(result.table_plane, truth.table_plane)
    torch.testing.assert_close(result.sensor_plane, truth.table_plane, atol=2e-3, rtol=0)
    torch.testing.assert_close(result.objects, truth.objects, atol=1e-4, rtol=0)
    assert (result.instances != truth.instances).float().mean() < 0.01
    assert (result.sensor_m - truth.depth_m).abs().median() < 0.002


def test_the_table_stays_on_its_plane_in_a_window_off_the_centre():
    result = changed(ball_on_table(0, 0, 60), True, -0.2, zoom=1.3, slide=(1.0, -0.7))
    normal, distance_m = result.table_plane[0, :3], result.table_plane[0, 3]
    height_m = torch.tensordot(normal, (result.rays() * result.depth_m)[0], 1) + distance_m
    assert result.view_centre.abs().min() > 0.02
    assert height_m.abs().median() < 1e-4


def test_another_camera_sees_the_same_angle_of_polarization():
    samples = Samples._make(field.repeat_interleave(8, 0) for field in ball_on_table(0, 0.5, 40))
    rgb, encoding = photographed(samples, BatchRng(samples.light, seed=0))
    assert functional.cosine_similarity(encoding[:, 1:], samples.polarized).median() > 0.95
    assert rgb.mean((1, 2, 3)).std() > 0.01
