"""What needs packages of a full ROS install. The wheels lack them, so these are skipped there."""

import itertools
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from sensor_msgs.msg import PointCloud2

from cdpr_ros.core.poses import pose_numbers
from cdpr_ros.srv import Scan
from support.demo_bag import read_demo_frames
from support.ros import MAPS, Bench, fields_of, header, image_message, info_message, pixels_from_image


@pytest.fixture
def bench(tmp_path, demo):
    with Bench(tmp_path) as bench:
        bench.wait_until_connected()
        bench.inputs["camera_info"].publish(info_message(demo.camera))
        bench.inputs["anchor/camera_info"].publish(info_message(demo.camera.resized(*demo.sensor_mm.shape)))
        bench.pause(0.1)
        yield bench


@pytest.fixture
def tf2_ros():
    return pytest.importorskip("tf2_ros")


@pytest.fixture
def cv_bridge():
    return pytest.importorskip("cv_bridge")


def needs(package):
    """As a mark, it skips before the fixture starts a node."""
    return pytest.mark.skipif(not find_spec(package), reason=f"needs {package}")


def send(bench, view, second=None):
    return bench.send(image_message(view.raw, "bayer_rggb8"), image_message(view.sensor_mm, "16UC1"), second=second)


def link(second, child, position, quaternion):
    transform = Transform(translation=Vector3(**position), rotation=Quaternion(**{"w": 0.0} | quaternion))
    return TransformStamped(header=header(second), child_frame_id=child, transform=transform)


def test_tf_places_the_depth_camera_and_a_moving_table(tf2_ros, bench, demo):
    raw, upside_down = image_message(demo.raw, "bayer_rggb8"), image_message(demo.sensor_mm[::-1, ::-1], "16UC1")
    tf2_ros.StaticTransformBroadcaster(bench.peer).sendTransform(link(0, "realsense", {}, {"z": 1.0}))
    moving = tf2_ros.TransformBroadcaster(bench.peer)
    bench.pause(1)
    outputs = bench.outputs(bench.send(raw, upside_down, depth_frame="realsense"), ["depth"])
    assert np.median(np.abs(pixels_from_image(outputs["depth"]) - demo.truth_m)) < 0.002

    assert bench.set("table_frame", "table").successful
    bench.pause(1)
    tilt = {"x": np.sin(np.radians(135) / 2), "w": np.cos(np.radians(135) / 2)}
    for second, factor in ((500, 1.0), (501, 2.0), (20, 1.5), (21, 1.5)):  # time jumps back, as in a looping bag
        moving.sendTransform(link(second, "table", {"z": factor * 0.45 * 2**0.5}, tilt))
        bench.pause(0.1)
        outputs = bench.outputs(bench.send(raw, second=second))
        if second != 20:  # its transform came before the node knew of the jump
            assert outputs["status"].has_cloud, outputs["status"].reason
            assert np.median(pixels_from_image(outputs["depth"]) / demo.truth_m) == pytest.approx(factor, rel=0.01)


def test_cv_bridge_reads_every_image(cv_bridge, bench, demo):
    outputs = bench.outputs(send(bench, demo), [*MAPS, "depth"])
    for name in [*MAPS, "depth"]:
        assert np.array_equal(cv_bridge.CvBridge().imgmsg_to_cv2(outputs[name]), pixels_from_image(outputs[name]))


@needs("vision_msgs")
def test_detections_are_the_objects_as_boxes(bench, demo):
    arrays = bench.listen(import_module("vision_msgs.msg").Detection3DArray, "cdpr/detections")
    objects = bench.outputs(send(bench, demo), ["objects"])["objects"].objects
    bench.wait_until(lambda: arrays)
    for detection, each in zip(arrays[0].detections, objects, strict=True):
        assert (detection.id, detection.bbox.center) == (str(each.id), each.pose)
        assert (detection.bbox.size.z, detection.bbox.size.x / 2) == pytest.approx(each.bounds.dimensions)


@needs("moveit_msgs")
def test_the_moveit_example_adds_each_object_with_its_margin(bench, demo):
    added = bench.listen(import_module("moveit_msgs.msg").CollisionObject, "collision_object")
    with bench.example("moveit_collision_objects.py", "collision_object"):
        objects = bench.outputs(send(bench, demo), ["objects"])["objects"].objects
        bench.wait_until(lambda: len(added) == len(objects))
    assert added[0].primitives[0].dimensions[1] == pytest.approx(objects[0].bounds.dimensions[1] + objects[0].margin_m)


@needs("tf2_msgs")
def test_a_wrist_camera_scans_and_its_objects_keep_their_ids_in_the_robots_frame(bench):
    transforms = bench.peer.create_publisher(import_module("tf2_msgs.msg").TFMessage, "/tf", 10)
    clouds, seconds = bench.listen(PointCloud2, "cdpr/scan/points"), itertools.count(200)
    assert "set pose_frame" in bench.call(Scan, "scan", command=Scan.Request.ADD_VIEW).reason
    assert bench.set("pose_frame", "base_link").successful
    bench.wait_until(transforms.get_subscription_count)

    def send_from(view):
        second, (x, y, z, *turn) = next(seconds), pose_numbers(np.linalg.inv(view.pose))
        base = link(second, "base_link", {"x": x, "y": y, "z": z}, dict(zip("xyzw", turn, strict=True)))
        transforms.publish(transforms.msg_type(transforms=[base]))
        bench.pause(0.2)
        return send(bench, view, second)

    views, places = read_demo_frames(), []
    for number, view in enumerate(views, 1):
        objects = bench.outputs(send_from(view), ["objects"])["objects"]
        assert objects.header.frame_id == "base_link"
        places.append({each.id: each.pose.position.x for each in objects.objects})
        answer = bench.start_call(Scan, "scan", command=Scan.Request.ADD_VIEW, timeout_s=60.0)
        while not answer.done():
            send_from(view)
        assert (answer.result().success, answer.result().views) == (True, number)
    lasting = places[0].keys() & places[2].keys()
    assert len(lasting) >= len(places[0]) - 1
    assert all(abs(places[0][id_] - places[2][id_]) < 0.02 for id_ in lasting)

    result = bench.call(Scan, "scan", command=Scan.Request.RESULT)
    bench.wait_until(lambda: clouds)
    assert (result.success, result.reason, clouds[0].header.frame_id) == (True, "", "base_link")
    assert (np.abs(fields_of(result.cloud)["z"]) < 0.003).mean() > 0.25  # the table; most of the rest is walls
    assert len(result.objects.objects) >= len(lasting)

    answer = bench.start_call(Scan, "scan", command=Scan.Request.ADD_VIEW, timeout_s=4.0)
    for view in itertools.takewhile(lambda _: not answer.done(), itertools.cycle(views)):
        send_from(view)
    assert "did not stand still" in answer.result().reason
    assert bench.call(Scan, "scan", command=Scan.Request.RESET).views == 0
