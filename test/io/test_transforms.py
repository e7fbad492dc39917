import threading

import numpy as np
import pytest

from cdpr_ros.core.errors import InputError
from cdpr_ros.io.messages.transforms import TransformBuffer
from support.bags import transform


def about_z(degrees):
    return 0.0, 0.0, np.sin(np.radians(degrees) / 2), np.cos(np.radians(degrees) / 2)


def seen_from(frame_id, second):
    return frame_id, round(second * 1e9)


@pytest.fixture
def arm():
    """A wrist that rises by 1 m and turns by 90 degrees in a second, with a camera 0.1 m along its x axis."""
    buffer = TransformBuffer()
    buffer.add(transform("wrist", "camera", position=(0.1, 0, 0)), is_static=True)
    buffer.add(transform("/base", "wrist", 10, (0, 0, 0), about_z(0)), is_static=False)
    buffer.add(transform("/base", "wrist", 11, (0, 0, 1), about_z(90)), is_static=False)
    return buffer


@pytest.mark.parametrize("fraction", [0, 0.25, 1, 1.03125])
def test_a_moving_link_is_interpolated_along_its_arc(arm, fraction):
    angle = fraction * np.pi / 2
    position = arm.pose("camera", *seen_from("base", 10 + fraction))[:3, 3]
    assert position == pytest.approx([0.1 * np.cos(angle), 0.1 * np.sin(angle), fraction], abs=1e-6)


def test_a_static_link_needs_nothing_of_the_moving_links_above_it(arm):
    assert arm.pose("wrist", *seen_from("camera", 500))[:3, 3] == pytest.approx([-0.1, 0, 0])


@pytest.mark.parametrize(("frame_id", "second", "cause"), [("base", 11.5, "no pose of 'wrist'"), ("moon", 10, "link")])
def test_an_unknown_time_or_frame_is_refused(arm, frame_id, second, cause):
    with pytest.raises(InputError, match=cause):
        arm.pose("camera", *seen_from(frame_id, second))


def test_a_transform_that_is_still_on_its_way_is_waited_for(arm):
    threading.Timer(0.05, arm.add, (transform("base", "wrist", 13, (0, 0, 5), about_z(90)), False)).start()
    assert arm.pose("camera", *seen_from("base", 12), wait_s=10)[2, 3] == pytest.approx(3)


def test_no_pose_is_invented_across_a_gap():
    buffer = TransformBuffer()
    for second in (1, 2, 12, 13):
        buffer.add(transform("base", "camera", second, (float(second), 0.0, 0.0)), is_static=False)
    assert buffer.pose("base", *seen_from("camera", 12.5))[0, 3] == pytest.approx(-12.5)
    with pytest.raises(InputError, match="no pose"):
        buffer.pose("base", *seen_from("camera", 6))
