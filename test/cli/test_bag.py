from pathlib import Path

import cv2
import numpy as np
import pytest
from rclpy.serialization import deserialize_message
from rosbags.rosbag2 import StoragePlugin
from sensor_msgs.msg import CameraInfo, CompressedImage

from cdpr_ros import Estimator, read_frame
from cdpr_ros.cli.main import main
from cdpr_ros.msg import Status
from support.bags import CDPR, CELLS, QUICK, bag, read_bag, small_bag, stamped, transform, write_bag
from support.demo_bag import BAG
from support.raw import compressed, message, planes
from support.ros import fields_of, image_message, info_message, pixels_from_image

PRESETS = Path(__file__).parents[2] / "config" / "cameras"


def test_the_demo_bag_gives_what_the_library_gives_and_the_same_bytes_twice(demo, tmp_path):
    exact = Estimator(precision="float32")  # in int8, the last bit of an input can tip a rounding
    for name in ("a", "b"):
        assert bag(BAG, tmp_path / name / "out", "--precision", "float32") == 0
    assert (tmp_path / "a/out/out.mcap").read_bytes() == (tmp_path / "b/out/out.mcap").read_bytes()
    topics, expected = read_bag(tmp_path / "a/out"), exact.estimate(demo.frame)
    assert [cloud.header.stamp.sec for cloud in topics["/cdpr/points"]] == [1, 2, 3]
    assert np.allclose(pixels_from_image(topics["/cdpr/depth"][1]), expected.depth, atol=1e-5)
    assert np.allclose(fields_of(topics["/cdpr/points"][1])["x"], expected.points["x"], atol=1e-5, equal_nan=True)
    assert np.array_equal(topics["/cdpr/camera_info"][1].k, expected.camera.matrix.ravel())


@pytest.mark.parametrize("storage", StoragePlugin)
def test_every_frame_is_processed_and_nothing_is_overwritten(tmp_path, capsys, storage):
    source = small_bag(tmp_path / "in", frames=20, storage=storage)
    assert bag(source, tmp_path / "out", "--outputs", "dolp", *QUICK) == 0
    assert [image.header.stamp.sec for image in read_bag(tmp_path / "out")["/cdpr/dolp"]] == list(range(1, 21))
    assert bag(source, source, *QUICK) == 1
    assert "exists already" in capsys.readouterr().err
    assert len(read_bag(source)["/image_raw"]) == 20


def test_a_mosaic_that_is_labelled_like_depth_is_found_beside_a_depth_camera(demo, tmp_path):
    images = {"/camera/image": demo.raw.astype(np.uint16) * 257, "/depth/image": demo.sensor_mm}
    records = [(topic, 1, stamped(message(pixels, "16UC1"), 1)) for topic, pixels in images.items()]
    assert bag(write_bag(tmp_path / "in", records), tmp_path / "out", "--model", "compact") == 0
    assert demo.glass_error_mm(pixels_from_image(read_bag(tmp_path / "out")["/cdpr/depth"][0])) < 40


def test_a_lucid_recording_pairs_with_a_depth_camera_through_tf_under_its_preset(demo, tmp_path, capsys):
    upside_down, depth_camera = demo.sensor_mm[::-1, ::-1], demo.camera.resized(*demo.sensor_mm.shape)
    records = [
        ("/tf_static", 5000, transform("wrist", "camera_optical_frame", position=(0.1, 0.2, 0.3))),
        ("/tf_static", 5000, transform("wrist", "depth", position=(0.1, 0.2, 0.3), quaternion=(0.0, 0.0, 1.0, 0.0))),
        ("/arena_camera_node/camera_info", 5000, info_message(demo.camera)),
        ("/depth/camera_info", 5000, info_message(depth_camera)),
    ]
    for count in (1, 2):
        image = stamped(message(demo.raw, "bayer_rggb8"), 2128 + count, str(count))
        depth = stamped(message(upside_down, "16UC1"), 5000 + count, "depth")
        records += [("/arena_camera_node/images", 5000.02 + count, image), ("/depth/image", 5000.1 + count, depth)]
    source = write_bag(tmp_path / "in", records)

    assert main(["check", str(source)]) == 1
    assert "set frame_id" in capsys.readouterr().out
    assert bag(source, tmp_path / "plain", *QUICK) == 0
    assert "stamp:=arrival" in capsys.readouterr().out
    assert "/cdpr/depth" not in read_bag(tmp_path / "plain")

    assert bag(source, tmp_path / "out", "--model", "compact", "--config", PRESETS / "lucid.yaml") == 0
    topics = read_bag(tmp_path / "out")
    assert len(topics["/tf_static"]) == 2
    for count, depth in enumerate(topics["/cdpr/depth"], 1):
        assert (depth.header.stamp.sec, depth.header.frame_id) == (5000 + count, "camera_optical_frame")
        assert np.median(np.abs(pixels_from_image(depth) - demo.truth_m)) < 0.002
    assert count == 2


def test_a_moving_table_frame_is_followed(demo, tmp_path):
    tilt = (np.sin(np.radians(135) / 2), 0.0, 0.0, np.cos(np.radians(135) / 2))
    records = [("/camera_info", 1, info_message(demo.camera))]
    for second in (1, 2):
        records.append(("/image_raw", second, stamped(message(demo.raw, "mono8"), second)))
        records.append(
            ("/tf", second + 0.1, transform("camera", "table", second, (0, 0, second * 0.45 * 2**0.5), tilt))
        )
    assert (
        bag(write_bag(tmp_path / "in", records), tmp_path / "out", "--model", "compact", "--table-frame", "table") == 0
    )
    scales = [
        np.nanmedian(pixels_from_image(depth) / demo.truth_m) for depth in read_bag(tmp_path / "out")["/cdpr/depth"]
    ]
    assert scales == pytest.approx([1, 2], rel=0.01)


def test_four_topics_are_joined_and_an_incomplete_set_is_counted(tmp_path, capsys):
    records = [
        (f"/pol/angle_{angle}", second + angle / 1e4, stamped(compressed(plane, ".png", "png"), second))
        for second in (1, 2, 3)
        for angle, plane in zip((0, 45, 90, 135), planes(CELLS), strict=True)
        if (second, angle) != (2, 90)
    ]
    assert bag(
        write_bag(tmp_path / "in", records), tmp_path / "out", "--raw-form", "topics", "--outputs", "dolp", *QUICK
    )
    assert "2 frames processed, 0 with a cloud, 1 rejected" in capsys.readouterr().out
    assert np.allclose([pixels_from_image(image) for image in read_bag(tmp_path / "out")["/cdpr/dolp"]], 0.5)


def test_an_infrared_image_is_not_taken_for_the_mosaic_and_a_damaged_calibration_stops_nothing(tmp_path, capsys):
    records = [("/infra/image", 1, message(np.full((32, 32), 90, np.uint8), "mono8"))]
    records += [("/infra/camera_info", 1, CameraInfo()), ("/pol/camera_info", 1, CameraInfo(distortion_model="DAMAGE"))]
    source = write_bag(tmp_path / "in", [*records, ("/pol/image", 1, message(CELLS, "mono8"))])
    content = (source / "in.mcap").read_bytes()
    (source / "in.mcap").write_bytes(content.replace(b"\x07\x00\x00\x00DAMAGE", b"\xff\xff\x00\x00DAMAGE"))
    assert bag(source, tmp_path / "out", "--outputs", "dolp", *QUICK) == 0
    assert "a message on /pol/camera_info is damaged" in capsys.readouterr().out
    assert np.allclose(pixels_from_image(read_bag(tmp_path / "out")["/cdpr/dolp"][0]), 0.5)


def test_between_two_cameras_the_user_chooses(tmp_path, capsys):
    source = write_bag(tmp_path / "in", [(f"/{side}/raw", 1, message(CELLS, "mono8")) for side in ("left", "right")])
    assert bag(source, tmp_path / "out", *QUICK) == 1
    assert "image_topic; choose one of /left/raw, /right/raw" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    assert bag(source, tmp_path / "out", "--image-topic", "left/raw", *QUICK) == 0


@pytest.mark.parametrize(("name", "cause"), [("images_sqlite3", "2 x 2"), ("cdr_test_mcap", "no topic of type")])
def test_bags_without_camera_frames_name_the_cause(data, tmp_path, capsys, name, cause):
    assert bag(data / "bags" / name, tmp_path / "out", *QUICK) == 1
    assert cause in "".join(capsys.readouterr())


def test_two_processes_share_out_the_bags(tmp_path, launch_two):
    sources = [small_bag(tmp_path / f"run{frames}", frames) for frames in (1, 2, 3)]
    launch_two(*CDPR, "bag", *sources, tmp_path / "out", *QUICK)
    assert [len(read_bag(tmp_path / "out" / path.name)["/cdpr/confidence"]) for path in sources] == [1, 2, 3]


@pytest.mark.parametrize("topic", ["/left/cdpr/depth", "/renamed/relative_depth"])
def test_the_nodes_recorded_outputs_are_not_taken_for_a_depth_camera(demo, tmp_path, topic):
    records = [
        ("/camera_info", 1, stamped(info_message(demo.camera), 1)),
        (topic, 1, stamped(image_message(demo.truth_m.astype("f4") / 2, "32FC1"), 1)),
        ("/image_raw", 1, stamped(message(demo.raw, "bayer_rggb8"), 1)),
    ]
    bag(write_bag(tmp_path / "in", records), tmp_path / "out", "--model", "compact")
    assert read_bag(tmp_path / "out").keys() == {
        f"/cdpr/{name}" for name in ("confidence", "transparency", "instances", "camera_info")
    }


def test_the_recorded_status_is_the_nodes_own_message_and_says_why_there_is_no_cloud(tmp_path):
    records = [("/image_raw", 1, message(CELLS, "mono8")), ("/image_raw", 2, message(CELLS, "yuv422"))]
    bag(write_bag(tmp_path / "in", records), tmp_path / "out", "--outputs", "status", *QUICK)
    first, second = (deserialize_message(bytes(data), Status) for data in read_bag(tmp_path / "out")["/cdpr/status"])
    assert (first.has_cloud, first.frames_processed, second.frames_rejected) == (False, 1, 1)
    assert first.reason
    assert "compact" in first.model
    assert "yuv422" in second.reason


@pytest.mark.parametrize(
    ("frame_id", "quaternion"), [("depth", (0.0, 0.0, 1.0, 0.0)), ("depth_link", (0.5, 0.5, 0.5, -0.5))]
)
def test_frames_are_exported_with_their_depth_camera_and_poses_from_slow_tf(demo, tmp_path, frame_id, quaternion):
    """The depth camera is upside down, on its own clock, compressed, and in one case labelled with its body frame."""
    png = bytes(12) + cv2.imencode(".png", demo.sensor_mm[::-1, ::-1])[1].tobytes()
    depth = stamped(CompressedImage(format="16UC1; compressedDepth png", data=png), 7, frame_id)
    records = [
        ("/pol/camera_info", 100, info_message(demo.camera)),
        ("/d/camera_info", 100, info_message(demo.camera.resized(*demo.sensor_mm.shape))),
        *(("/tf", second, transform("camera", frame_id, second, quaternion=quaternion)) for second in (90, 99)),
        *(("/tf", second, transform("base", "camera", second, (second - 100.0, 0, 1))) for second in (100, 101)),
        ("/pol/image_raw", 100.25, stamped(message(demo.raw[:, ::-1], "bayer_rggb8"), 3)),
        ("/d/image_raw/compressedDepth", 100.25, depth),
    ]
    source = write_bag(tmp_path / "in", sorted(records, key=lambda record: record[1]))
    flags = "--frames", "--pose-frame", "base", "--stamp", "arrival", "--mirror", "horizontal"
    assert bag(source, tmp_path / "out", *flags) == 0
    frame = read_frame(tmp_path / "out" / "000000", mirror="horizontal")  # the folder's own format wins
    assert np.array_equal(frame.picture.pixels, demo.raw)
    assert np.allclose(frame.pose[:3, 3], [0.25, 0, 1])
    assert np.allclose(frame.depth.pose, np.diag([-1, -1, 1, 1]), atol=1e-6)
    assert np.allclose(frame.depth.depth_m[::-1, ::-1], demo.sensor_mm / 1e3)
    assert frame.depth.camera.size == demo.sensor_mm.shape


def test_an_exported_frame_remembers_that_its_depth_camera_had_stopped(tmp_path):
    depth = stamped(message(np.full((32, 32), 500, np.uint16), "16UC1"), 1)
    records = [("/depth/image", 1, depth), ("/image_raw", 9, stamped(message(CELLS, "mono8"), 9))]
    records.append(("/other/zstd", 9, CompressedImage(format="zstd")))  # damaged, but of no concern
    assert bag(write_bag(tmp_path / "in", records), tmp_path / "out", "--frames") == 0
    assert "8.00 s from the frame" in read_frame(tmp_path / "out" / "000000").failed_anchors["depth"]
