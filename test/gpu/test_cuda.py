"""Needs a GPU, but neither ROS nor a network."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from cdpr_ros import Estimator, Frame, read_frame
from cdpr_ros.frame import Mosaic
from cdpr_ros.geometry.temporal_filter import TemporalFilter

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module")
def frames():
    from cdpr_ros.simulation.recipes import RenderRecipe
    from cdpr_ros.simulation.renderer import Renderer

    rendered = Renderer(RenderRecipe(seed=11, views=1, raw_scale=4, sensor="imx250myr"))
    return [each.frame for each in rendered.frames(range(4), torch.device("cuda"))]


@pytest.fixture(scope="module")
def cpu():
    return Estimator(model="compact", device="cpu", precision="float32")


def as_from_a_real_rig(frame):
    """16 bits, a distorting lens, and a depth camera of its own."""
    depth = replace(frame.depth, camera=frame.camera.resized(*frame.depth.depth_m.shape), pose=np.eye(4))
    camera = replace(frame.camera, distortion=(-0.02, 0.0, 0.0, 0.0, 0.0))
    return Frame(Mosaic(frame.picture.pixels.astype(np.uint16) << 8), camera, depth, frame.table_plane)


@pytest.mark.parametrize(("precision", "tolerance_m"), [("float32", 1e-4), ("float16", 5e-4)])
@pytest.mark.parametrize(("anchor", "change"), [("depth", replace), ("plane", replace), ("depth", as_from_a_real_rig)])
@pytest.mark.parametrize("graphs", [False, True])
def test_a_stream_of_frames_gives_what_the_cpu_gives(cpu, frames, precision, tolerance_m, anchor, change, graphs):
    gpu = Estimator(model="compact", precision=precision, anchor=anchor, cuda_graphs=graphs)
    cpu.update(anchor=anchor)
    # All are computed before any is read, so a recording that wrote over an earlier result would show.
    gpu.estimate(change(frames[0]))
    with ThreadPoolExecutor(1) as worker:  # as in the node, which warms up on another thread
        estimates = list(worker.map(lambda frame: gpu.estimate(change(frame), TemporalFilter()), frames))
    for frame, estimate in zip(frames, estimates, strict=True):
        expected = cpu.estimate(change(frame))
        glass = expected.transparency > 0.5
        assert np.abs(estimate.stokes - expected.stokes).max() < 1e-4
        assert np.nanmedian(np.abs(estimate.depth - expected.depth)[glass]) < tolerance_m
        assert np.nanmedian(np.abs(estimate.points["normal_z"] - expected.points["normal_z"])) < 0.01


def test_high_quality_is_replayed_too(cpu, frames):
    gpu = Estimator(model="compact", cuda_graphs=True)
    for frame in frames[:3]:
        actual, expected = (estimator.estimate(frame, high_quality=True).relative_depth for estimator in (gpu, cpu))
        assert np.abs(actual - expected).mean() < 2e-3


@pytest.mark.parametrize("name", ["CDPR-CNNv1", "CDPR-CNN"])
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("float16", 5e-3)])
def test_the_authors_pipeline_is_reproduced(golden, name, precision, tolerance):
    estimator = Estimator(
        model=golden / "checkpoint/depth" / name, seed=7, resolution=0, precision=precision, cuda_graphs=True
    )
    for _ in range(3):
        depth = estimator.estimate(read_frame(golden)).relative_depth
        assert np.abs(depth - np.load(golden / f"{name}.relative_depth.npy")).mean() < tolerance
