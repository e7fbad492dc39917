"""Nodes that are started in other ways than the default."""

import numpy as np
import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState

from cdpr_ros import Estimator
from cdpr_ros.frame import Frame, Mosaic
from cdpr_ros.io.files.intrinsics import write_camera
from support.ros import MAPS, Bench, image_message, info_message, pixels_from_image


def test_a_diffusion_checkpoint_gives_over_dds_what_it_gives_in_python(tmp_path, golden, demo):
    settings = {"model": golden / "checkpoint/depth/CDPR-CNNv1", "resolution": 128, "seed": 7}
    with Bench(tmp_path, **settings) as bench:
        expected = Estimator(**settings).estimate(Frame(Mosaic(demo.raw)))
        bench.wait_until_connected()
        second = bench.send(image_message(demo.raw, "bayer_rggb8"), image_message(demo.sensor_mm, "16UC1"))
        outputs = bench.outputs(second, MAPS)
    assert np.allclose(pixels_from_image(outputs["relative_depth"]), expected.relative_depth, atol=1e-4)
    assert np.allclose(pixels_from_image(outputs["gate"]), expected.gate, atol=1e-4)
    assert "depth" not in outputs, "random weights must not pass for metres"
    assert "refused" in outputs["status"].reason


def test_a_managed_node_with_a_separate_depth_camera_cycles_and_stops_cleanly(tmp_path, demo):
    write_camera(tmp_path / "camera.yaml", demo.camera)
    upside_down = "[0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0]"
    settings = {"autostart": False, "use_sim_time": True, "camera_info_file": tmp_path / "camera.yaml"}
    raw, depth = image_message(demo.raw, "bayer_rggb8"), image_message(demo.sensor_mm[::-1, ::-1], "16UC1")
    with Bench(tmp_path, depth_pose=upside_down, **settings) as bench:

        def change(*names):
            for name in names:
                transition = Transition(id=getattr(Transition, f"TRANSITION_{name}"))
                assert bench.call(ChangeState, "change_state", transition=transition).success

        change("CONFIGURE", "ACTIVATE", "DEACTIVATE")
        bench.wait_until(lambda: not bench.inputs["image_raw"].get_subscription_count())
        change("CLEANUP")
        assert bench.set("precision", "float32").successful
        change("CONFIGURE", "ACTIVATE")
        bench.wait_until_connected()
        bench.inputs["anchor/camera_info"].publish(info_message(demo.camera.resized(*demo.sensor_mm.shape)))
        bench.pause(0.1)
        outputs = bench.outputs(bench.send(raw, depth, depth_frame="realsense"), ["depth", "points"])
        assert np.median(np.abs(pixels_from_image(outputs["depth"]) - demo.truth_m)) < 0.002

        bench.wait_until(lambda: "no frame arrives" in bench.log)  # though simulated time stands at zero

        bench.send(raw)
        bench.pause(0.1)
        assert bench.interrupt() == 0
        assert "Traceback" not in bench.log


@pytest.mark.parametrize(
    ("setting", "cause"), [({"model": "/no/model"}, "/no/model"), ({"anchor": "table"}, "one of auto")]
)
def test_a_bad_start_ends_the_process_with_the_cause(tmp_path, setting, cause):
    with Bench(tmp_path, **setting) as bench:
        assert bench.process.wait(120) == 1
        assert cause in bench.log
        assert "Traceback" not in bench.log
