"""A node that has never had a depth camera. Each test starts its own, since they count log lines or upset its clock."""

import os
import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus

from cdpr_ros.frame import Correction
from cdpr_ros.io.files.corrections import write_correction
from cdpr_ros.srv import Estimate
from support.ros import MAPS, Bench, header, image_message, info_message, pixels_from_image


@pytest.fixture
def bench(tmp_path, demo):
    write_correction(tmp_path / "sensor.npz", Correction(*np.float32([0 * demo.raw, 0 * demo.raw + 1])), "uint8")
    with Bench(tmp_path, has_depth_camera=False, sensor_calibration=tmp_path / "sensor.npz") as bench:
        bench.wait_until_connected()
        bench.inputs["camera_info"].publish(info_message(demo.camera))
        bench.pause(0.3)
        yield bench


@pytest.fixture
def raw(demo):
    return image_message(demo.raw, "mono8")


def test_without_an_anchor_the_rest_flows_and_one_line_says_how_to_get_metres(bench, demo, raw):
    for _ in range(3):
        outputs = bench.outputs(bench.send(raw), MAPS)
        assert outputs.keys() == MAPS | {"camera_info", "status"}
    assert not outputs["status"].has_cloud
    assert "table_plane" in outputs["status"].reason
    assert bench.log.count("To get metres") == 1

    assert "4 numbers" in bench.set("table_plane", [1.0, 2.0]).reason
    assert "cannot change" in bench.set("model", "cdpr").reason
    assert bench.set("table_plane", list(demo.table_plane)).successful
    outputs = bench.outputs(bench.send(raw), ["depth"])
    assert bench.set("table_plane", "").successful
    assert demo.glass_error_mm(pixels_from_image(outputs["depth"])) < 30

    for number in "123":
        bench.outputs(bench.send(raw, frame_id=number))
    assert bench.log.count("set frame_id") == 1


def test_a_call_is_answered_from_a_frame_taken_after_it_also_if_the_cameras_clock_runs_ahead(bench, demo, raw):
    assert bench.set("on_request", True).successful
    assert bench.set("table_plane", list(demo.table_plane)).successful
    answer = bench.start_call(Estimate, "estimate", timeout_s=30.0, high_quality=True)
    bench.pause(0.5)
    earlier = int(time.time()) - 3
    for second in (earlier, earlier + 1):
        bench.send(raw, second=second)
    bench.pause(1.1)
    now = bench.send(raw, second=int(time.time()))
    bench.wait_until(answer.done)
    assert answer.result().cloud.header == answer.result().camera_info.header == header(now)
    assert demo.glass_error_mm(pixels_from_image(answer.result().depth)) < 25
    assert not bench.received[earlier]

    answer = bench.start_call(Estimate, "estimate", timeout_s=30.0)
    bench.pause(0.5)
    under_way = bench.send(raw, second=int(time.time()) + 5)
    bench.pause(1)
    bench.send(raw, second=under_way + 1)
    bench.wait_until(answer.done)
    assert answer.result().cloud.header == header(under_way + 1)


def test_a_worker_that_hangs_is_an_error_in_the_diagnostics(bench, demo, raw, tmp_path):
    assert bench.set("table_plane", list(demo.table_plane)).successful
    bench.outputs(bench.send(raw), ["points"])
    (tmp_path / "sensor.npz").unlink()
    os.mkfifo(tmp_path / "sensor.npz")  # opening it blocks for ever, as on a network drive that has gone
    bench.send(raw)
    # A stall is three times the slowest frame, and on a busy machine the first frame takes 20 s.
    assert bench.wait_for_diagnosis("in progress for", timeout_s=180).level == DiagnosticStatus.ERROR
