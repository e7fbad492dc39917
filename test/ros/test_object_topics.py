import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from scipy.spatial.transform import Rotation
from visualization_msgs.msg import Marker, MarkerArray

from cdpr_ros.srv import Estimate
from support.bags import bag, read_bag
from support.demo_bag import BAG
from support.ros import Bench, image_message, info_message, pixels_from_image


def connected(bench, demo):
    bench.wait_until_connected()
    bench.inputs["camera_info"].publish(info_message(demo.camera))
    bench.pause(0.1)
    return bench


@pytest.fixture(scope="module")
def bench(tmp_path_factory, demo):
    with Bench(tmp_path_factory.mktemp("node")) as bench:
        yield connected(bench, demo)


def send(bench, demo):
    return bench.send(image_message(demo.raw, "bayer_rggb8"), image_message(demo.sensor_mm, "16UC1"))


def xyz(point):
    return np.array([point.x, point.y, point.z])


def lowest_point_m(each):
    turn, (length_m, radius_m) = each.pose.orientation, each.bounds.dimensions
    upright = abs(Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).apply([0, 0, 1])[2])
    return each.pose.position.z - upright * length_m / 2 - np.sqrt(1 - min(1, upright) ** 2) * radius_m


def test_objects_instances_and_markers_agree_and_keep_their_ids(bench, demo):
    arrays = bench.listen(MarkerArray, "cdpr/markers")
    first, second = (bench.outputs(send(bench, demo), ["objects", "instances"]) for _ in range(2))
    objects, instances = second["objects"].objects, pixels_from_image(second["instances"])
    assert [each.id for each in first["objects"].objects] == [each.id for each in objects]
    assert set(np.unique(instances)) == {0, *(each.id for each in objects)}
    assert (instances > 0)[demo.glass].mean() > 0.95  # they also hold a cap and a filling
    assert len(objects) in (5, 6)  # there are five, and the bundled model splits one
    assert arrays[-1].markers[0].action == Marker.DELETEALL
    shapes = {
        marker.id: np.array(list(map(xyz, marker.points))) for marker in arrays[-1].markers if marker.ns == "shape"
    }
    for each in objects:
        assert np.linalg.norm(shapes[each.id].mean(0) - xyz(each.pose.position)) < 0.1 * each.bounds.dimensions[0]


def test_the_grasp_example_puts_its_cup_on_glass(bench, demo):
    poses = bench.listen(PoseStamped, "suction_pose")
    with bench.example("grasp_node.py", "suction_pose"):
        for _ in range(20):
            if not poses:
                bench.outputs(send(bench, demo))
    points = demo.camera.resized(*demo.truth_m.shape).rays().numpy() * demo.truth_m
    distances_m = np.linalg.norm(points[:, demo.glass].T - xyz(poses[0].pose.position), axis=1)
    assert distances_m.min() < 0.03  # it may be on a side that the camera does not see


def test_a_bag_has_the_objects_on_the_table_in_the_robots_frame(tmp_path):
    assert bag(BAG, tmp_path / "out", "--pose-frame", "base_link") == 0
    for message in read_bag(tmp_path / "out")["/cdpr/objects"]:
        assert message.header.frame_id == "base_link"
        assert np.median([abs(lowest_point_m(each)) for each in message.objects]) < 0.005


def test_nothing_is_computed_while_nothing_subscribes(tmp_path, demo):
    with Bench(tmp_path, outputs={}) as bench:
        send(connected(bench, demo), demo)
        report = bench.wait_for_diagnosis("nothing subscribes")
        bench.wait_until(
            lambda: {item.key: item.value for item in bench.diagnostics[-1].values}["frames_skipped"] == "1"
        )
        assert bench.set("on_request", True).successful
        send(bench, demo)
        bench.wait_for_diagnosis("on_request is set")
    assert {item.key: item.value for item in report.values}["frames_processed"] == "0"


def test_the_diagnostics_of_an_idle_node_keep_the_reason_why_a_call_got_no_cloud(tmp_path, demo):
    with Bench(tmp_path, outputs={}) as bench:
        answer = connected(bench, demo).start_call(Estimate, "estimate", timeout_s=60.0)
        bench.pause(0.5)
        for _ in range(2):
            bench.send(image_message(0 * demo.raw + 4, "bayer_rggb8"), image_message(demo.sensor_mm, "16UC1"))
            bench.pause(0.5)
        bench.wait_until(answer.done)
        for _ in range(3):
            send(bench, demo)
            bench.pause(1)
        assert "lens cap" in bench.diagnostics[-1].message
