"""One node with default settings, fed over DDS."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.duration import Duration
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image, PointCloud2

from cdpr_ros.io.files.images import read_image
from cdpr_ros.srv import Estimate
from support.analytic import CELL_A, disc_errors_deg
from support.raw import compressed
from support.ros import MAPS, OUTPUTS, Bench, fields_of, header, image_message, info_message, pixels_from_image


@pytest.fixture(scope="module")
def bench(tmp_path_factory, demo):
    with Bench(tmp_path_factory.mktemp("node")) as bench:
        bench.wait_until_connected()
        bench.inputs["camera_info"].publish(info_message(demo.camera))  # once, and with no stamp
        bench.pause(0.3)
        yield bench


@pytest.fixture
def raw(demo):
    return image_message(demo.raw, "mono8")  # as some drivers label a colour mosaic


@pytest.fixture
def depth(demo):
    return image_message(demo.sensor_mm, "16UC1")


def test_the_cloud_has_the_true_geometry(bench, demo, raw, depth):
    second = bench.send(raw, depth)
    outputs = bench.outputs(second, OUTPUTS)
    assert all(message.header == header(second) for message in outputs.values())
    assert (outputs["status"].anchor, outputs["status"].sensor) == ("depth", "imx250myr")

    depth_m, cloud = pixels_from_image(outputs["depth"]), fields_of(outputs["points"])
    assert demo.glass_error_mm(depth_m) < 25
    assert np.median(np.abs(depth_m - demo.truth_m)) < 0.002

    points = np.stack([cloud[axis] for axis in "xyz"], -1)
    rows, columns = np.indices(depth_m.shape)
    rays = np.dstack([columns, rows, np.ones_like(rows)]) @ np.linalg.inv(outputs["camera_info"].k.reshape(3, 3)).T
    assert np.nanmax(np.abs(points - rays * depth_m[..., None])) < 1e-5
    info = outputs["camera_info"]  # depth_image_proc reads these instead
    assert np.array_equal(info.p.reshape(3, 4), info.k.reshape(3, 3) @ np.eye(3, 4))
    assert (info.binning_x, info.binning_y, info.roi.width) == (0, 0, 0)

    table = np.abs(points @ demo.table_plane[:3] + demo.table_plane[3]) < 0.004
    normals = np.stack([cloud[f"normal_{axis}"] for axis in "xyz"], -1)
    assert table.mean() > 0.5
    assert np.median(normals[table] @ demo.table_plane[:3]) > np.cos(np.radians(10))
    assert np.array_equal(cloud["confidence"], pixels_from_image(outputs["confidence"]))
    assert np.array_equal(cloud["rgb"].view(np.uint32) >> 16 & 255, pixels_from_image(outputs["image"])[..., 0])


@pytest.mark.parametrize(
    ("fault", "cause"), [({"depth_age_s": 50}, "max_anchor_offset_s"), ({"depth_frame": "realsense"}, "depth_pose")]
)
def test_depth_from_another_time_or_place_gives_no_metres(bench, raw, depth, fault, cause):
    outputs = bench.outputs(bench.send(raw, depth, **fault))
    assert not outputs.keys() & {"depth", "points"}
    assert cause in outputs["status"].reason


def test_a_malformed_frame_is_dropped_with_its_reason_and_the_next_is_processed(bench, raw, depth):
    malformed = image_message(np.tile(CELL_A, (4, 4)), "mono16")
    rejected = bench.outputs(bench.send(raw, depth))["status"].frames_rejected
    outputs = bench.outputs(bench.send(malformed))
    assert outputs.keys() == {"status"}
    assert "step is 8 bytes" in outputs["status"].reason
    assert "step is 8 bytes" in bench.log
    status = bench.outputs(bench.send(raw, depth), ["points"])["status"]
    assert status.frames_rejected == rejected + 1


def test_a_burst_ends_with_the_newest_frame_and_every_frame_is_counted(bench, raw):
    skipped = bench.outputs(bench.send(raw))["status"].frames_skipped
    seconds = [bench.send(raw) for _ in range(5)]
    status = bench.outputs(seconds[-1])["status"]
    assert status.frames_skipped >= skipped + 2
    assert status.frames_received == status.frames_processed + status.frames_skipped + status.frames_rejected


@pytest.mark.parametrize("name", ["mono_fruit", "mono_polarizers"])
def test_real_full_frames(bench, data, name):
    outputs = bench.outputs(bench.send(image_message(read_image(data / "raw" / f"{name}.png"), "mono8")), MAPS)
    assert pixels_from_image(outputs["relative_depth"]).shape == (512, 612)
    assert "calibration is for 1024 x 768" in outputs["status"].reason
    if name == "mono_polarizers":
        assert max(disc_errors_deg(pixels_from_image(outputs["aolp"]))) < 1


def test_a_hundred_full_frames_all_arrive(bench):
    frame = image_message(np.tile(CELL_A, (1024, 1224)), "mono8")
    before = bench.outputs(bench.send(frame))["status"].frames_received
    for _ in range(100):
        second = bench.send(frame)
        assert bench.inputs["image_raw"].wait_for_all_acked(Duration(seconds=20))
        bench.pause(0.02)
    assert bench.outputs(second)["status"].frames_received == before + 100


def test_a_best_effort_subscriber_gets_the_cloud(bench, raw, depth):
    clouds = []
    listener = bench.peer.create_subscription(PointCloud2, "cdpr/points", clouds.append, qos_profile_sensor_data)
    bench.pause(1)
    for _ in range(3):
        bench.outputs(bench.send(raw, depth))
    bench.peer.destroy_subscription(listener)
    assert clouds


def test_the_other_layouts_hold_the_same_geometry(bench, raw, depth):
    with bench.settings(depth_encoding=("16UC1", "32FC1"), cloud_fields=("xyz_normals", "all")):
        outputs = bench.outputs(bench.send(raw, depth), ["depth", "points"])
    cloud = fields_of(outputs["points"])
    assert cloud.dtype.names == ("x", "y", "z", "normal_x", "normal_y", "normal_z")
    assert np.nanmax(np.abs(pixels_from_image(outputs["depth"]) - 1000 * cloud["z"])) < 0.501


def test_a_second_pass_of_a_bag_equals_the_first(bench, demo, raw):
    def play():
        for second, offset_mm in ((10, 0), (11, 3)):
            bench.received.pop(second, None)
            bench.send(
                raw,
                image_message(demo.sensor_mm + offset_mm * (demo.sensor_mm > 0).astype("u2"), "16UC1"),
                second=second,
            )
            yield pixels_from_image(bench.outputs(second, ["depth"])["depth"])

    first, second = list(play()), list(play())
    assert np.array_equal(first, second)
    assert np.median(first[1] - first[0]) == pytest.approx(0.0015, abs=1e-4), "a still scene is averaged"


def test_a_frame_that_is_stamped_on_arrival_may_be_older_than_the_call(bench, raw):
    with bench.settings(on_request=(True, False), stamp=("arrival", "message")):
        answer = bench.start_call(Estimate, "estimate", timeout_s=30.0)
        bench.pause(0.5)
        bench.send(image_message(np.tile(CELL_A, (32, 32)), "mono8"))
        bench.pause(0.5)
        bench.send(raw)
        bench.wait_until(answer.done)
    assert answer.result().normals.width == 512


def test_a_refused_depth_camera_is_diagnosed_while_the_named_fallback_stands_in(bench, demo, raw):
    with bench.settings(table_plane=(list(demo.table_plane), ""), fallback_anchor=("plane", "none")):
        for _ in range(4):  # after a very slow frame, the diagnostics rightly report a silent camera instead
            status = bench.outputs(bench.send(raw, image_message(0 * demo.sensor_mm, "16UC1")))["status"]
            bench.pause(0.2)
            if "the depth anchor was refused" in (report := bench.wait_for_diagnosis("")).message:
                break
    assert "the depth anchor was refused" in report.message
    values = {entry.key: entry.value for entry in report.values}
    assert report.level == DiagnosticStatus.WARN
    assert (values["anchor"], int(values["frames_processed"])) == ("plane", status.frames_processed)
    assert float(values["latency_ms"]) == pytest.approx(status.latency_ms, rel=1e-3)


def test_a_depth_camera_that_stops_is_not_silently_replaced_by_the_plane(bench, demo, raw, depth):
    with bench.settings(table_plane=(list(demo.table_plane), "")):
        assert bench.outputs(bench.send(raw, depth), ["points"])["status"].anchor == "depth"
        answer = bench.start_call(Estimate, "estimate", timeout_s=30.0)
        bench.pause(0.5)
        while not answer.done():
            outputs = bench.outputs(bench.send(raw))
    assert not outputs.keys() & {"depth", "points"}
    assert (answer.result().success, answer.result().anchor) == (False, "")
    assert "fallback_anchor" in answer.result().reason


def test_without_stamps_an_old_depth_image_is_not_used_on_a_new_scene(bench, raw, depth):
    bench.received.pop(0, None)
    assert bench.outputs(bench.send(raw, depth, second=0))["status"].has_cloud
    bench.pause(0.5)
    bench.received.pop(0)
    assert "max_anchor_offset_s" in bench.outputs(bench.send(raw, second=0))["status"].reason


def test_thirty_waiting_calls_all_get_the_anchor_and_the_glass_mask(bench, demo, raw, depth):
    with bench.settings(output_size=("256", "auto")):
        answers = [bench.start_call(Estimate, "estimate", timeout_s=60.0) for _ in range(30)]
        bench.pause(1)
        for _ in range(2):
            bench.outputs(bench.send(raw, depth))
        bench.wait_until(lambda: all(answer.done() for answer in answers))
    assert {(answer.result().success, answer.result().anchor) for answer in answers} == {(True, "depth")}
    assert ((pixels_from_image(answers[0].result().transparency) > 0.5) == demo.glass[::2, ::2]).mean() > 0.97


def test_a_call_without_frames_times_out(bench):
    result = bench.call(Estimate, "estimate", timeout_s=0.3)
    assert (result.success, result.reason) == (False, "timed out: no frame arrived")


def test_a_subscriber_that_has_frozen_does_not_stall_the_node(bench, raw, depth):
    code = (
        "import rclpy, sensor_msgs.msg as m; rclpy.init(); node = rclpy.create_node('slow');"
        f"node.create_subscription(m.PointCloud2, '{bench.namespace}/cdpr/points', id, 1); rclpy.spin(node)"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as slow:
        try:
            bench.wait_until(lambda: bench.peer.count_subscribers(f"{bench.namespace}/cdpr/points") == 2)
            bench.pause(0.5)
            slow.send_signal(signal.SIGSTOP)
            for _ in range(6):  # three times the publisher's queue
                assert bench.outputs(bench.send(raw, depth), ["points"])["status"].has_cloud
        finally:
            slow.kill()


def test_a_camera_with_its_own_clock_and_a_counter_for_a_frame_id_gets_a_usable_header(bench, raw):
    with bench.settings(stamp=("arrival", "message"), frame_id=("lens", "")):
        bench.received.clear()
        bench.send(raw, second=2128)
        bench.wait_until(lambda: any("status" in outputs for outputs in bench.received.values()))
    [(second, outputs)] = bench.received.items()
    assert second == pytest.approx(time.time(), abs=30)
    assert outputs["status"].header.frame_id == "lens"


@pytest.fixture
def driverless(bench):
    """The shared node without its raw publisher. The test may add another, and the usual one comes back after it."""
    bench.peer.destroy_publisher(bench.inputs["image_raw"])
    bench.pause(1)
    yield
    bench.peer.destroy_publisher(bench.inputs["image_raw"])
    bench.pause(1)
    bench.inputs["image_raw"] = bench.peer.create_publisher(Image, "image_raw", 10)
    bench.wait_until_connected()


def test_a_silent_topic_is_named_and_a_best_effort_driver_that_starts_later_is_heard(bench, driverless):
    assert bench.wait_for_diagnosis(f"nothing publishes {bench.namespace}/image_raw").level == DiagnosticStatus.ERROR

    bench.inputs["image_raw"] = bench.peer.create_publisher(Image, "image_raw", qos_profile_sensor_data)
    bench.wait_until_connected()
    outputs = bench.outputs(bench.send(image_message(np.tile(CELL_A, (32, 32)), "PolarizeMono8")), ["dolp"])
    assert np.allclose(pixels_from_image(outputs["dolp"]), 0.5)


def test_a_best_effort_driver_whose_frames_are_lost_gets_the_line_that_fixes_it(bench, driverless):
    bench.inputs["image_raw"] = bench.peer.create_publisher(Image, "image_raw", qos_profile_sensor_data)
    assert Path(bench.wait_for_diagnosis("export FASTRTPS_DEFAULT_PROFILES_FILE=").message.rpartition("=")[2]).is_file()


def test_a_png_topic_is_read(bench, driverless):
    bench.inputs["image_raw"] = bench.peer.create_publisher(CompressedImage, "image_raw", 5)
    bench.wait_until_connected()
    outputs = bench.outputs(
        bench.send(compressed(np.tile(CELL_A, (32, 32)), ".png", "mono8; png compressed ")), ["dolp"]
    )
    assert np.allclose(pixels_from_image(outputs["dolp"]), 0.5)
