import threading

import pytest

from cdpr_ros.io.messages.stamped_buffer import StampedBuffer

SECOND = 10**9


def filled(*seconds):
    buffer = StampedBuffer()
    for number, second in enumerate(seconds):
        buffer.add(int(second * SECOND), number)
    return buffer


def test_the_nearest_stamp_wins():
    assert filled(10, 10.1, 10.2).nearest(int(10.12 * SECOND)) == (pytest.approx(-0.02), 1)


def test_a_partner_that_is_still_on_its_way_is_waited_for():
    buffer = filled(10)
    threading.Timer(0.05, buffer.add, (11 * SECOND, "late")).start()
    assert buffer.nearest(11 * SECOND, wait_s=10) == (0, "late")


def test_a_looping_bag_forgets_its_last_pass():
    assert filled(10, 11, 12, 10).nearest(12 * SECOND) == (-2, 3)
