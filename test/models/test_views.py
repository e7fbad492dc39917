"""Close-ups, and frames of a camera that is rolled."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from cdpr_ros.core.prediction import Prediction
from cdpr_ros.frame import Camera, DepthReading, Frame, Mosaic
from cdpr_ros.models.close_ups import choose_windows, trace_window, with_close_up


def mask(*boxes):
    glass = torch.zeros(120, 160)
    for top, left, height, width in boxes:
        glass[top : top + height, left : left + width] = 1
    return glass


def seeing(glass):
    flat = torch.ones(120, 160)
    return Prediction(flat, 0.01 * flat, torch.stack([0 * flat, 0 * flat, -flat]), glass, gate=flat)


@pytest.mark.parametrize("count", [1, 2])
def test_windows_have_the_images_shape_and_show_all_small_glass(count):
    glass = mask((2, 3, 15, 8), (50, 70, 10, 10))
    windows = choose_windows(seeing(glass), (120, 160), max_zoom=4, count=count)
    assert len(windows) == count
    assert [width / height for *_, height, width in windows] == pytest.approx([4 / 3] * count, abs=0.03)
    assert (mask(*windows) >= glass).all()


@pytest.mark.parametrize("glass", [mask(), mask((10, 10, 100, 100)), 0.2 * mask((10, 10, 3, 3))])
def test_no_glass_large_glass_and_a_faint_speck_get_no_close_up(glass):
    assert choose_windows(seeing(glass), (120, 160), max_zoom=4, count=1) == []
    assert trace_window(seeing(glass), (120, 160), max_zoom=4) == []


def test_the_nearer_of_two_faint_traces_of_glass_gets_a_close_up():
    near, far = mask((90, 120, 15, 8)), mask((5, 5, 20, 10))
    prediction = replace(seeing(0.2 * (near + far)), relative_depth=0.4 + 0.6 * far)
    assert (mask(*trace_window(prediction, (120, 160), max_zoom=4)) >= near).all()


def test_a_trace_that_is_too_wide_for_a_close_up_does_not_block_a_smaller_one():
    wide, small = mask((90, 5, 20, 150)), mask((5, 5, 20, 10))
    assert (mask(*trace_window(seeing(0.2 * (wide + small)), (120, 160), max_zoom=4)) >= small).all()


def test_a_close_up_adds_its_relief_whatever_its_scale():
    whole = seeing(glass := mask((50, 70, 20, 20)))
    seen = mask((40, 60, 40, 40))
    close_up = replace(whole, relative_depth=0.37 * (1 - 0.09 * seen), transparency=seen)
    depth = with_close_up(whole, close_up, (30, 40, 60, 80)).relative_depth
    assert depth[60, 80] == pytest.approx(1 - 0.09 * 2 / 3, abs=3e-3)  # twice the detail has twice the weight
    assert (depth[glass == 0] > 0.995).float().mean() > 0.99


def test_an_upside_down_camera_gives_the_same_depth(compact, demo):
    (height, width), camera = demo.raw.shape, demo.camera
    turned = Frame(
        Mosaic(demo.raw[::-1, ::-1].copy(), "bggr", angles_deg=(0, 135, 45, 90)),
        Camera(width, height, camera.fx, camera.fy, width - 1 - camera.cx, height - 1 - camera.cy),
        DepthReading((demo.sensor_mm[::-1, ::-1] / 1e3).astype(np.float32)),
    )
    difference_m = np.abs(compact.estimate(turned).depth[::-1, ::-1] - compact.estimate(demo.frame).depth)
    assert np.median(difference_m[demo.glass]) < 0.002
    assert difference_m[demo.glass].mean() < 0.008  # a small change in the masks can move a whole fitted object
