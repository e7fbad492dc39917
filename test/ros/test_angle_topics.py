import numpy as np
from sensor_msgs.msg import Image

from cdpr_ros.io.messages.topics import angle_topics
from support.analytic import CELL_A
from support.raw import planes
from support.ros import Bench, header, image_message, pixels_from_image


def test_four_topics_are_synchronised(tmp_path):
    with Bench(tmp_path, raw_form="topics") as bench:
        del bench.inputs["image_raw"]
        bench.inputs |= {topic: bench.peer.create_publisher(Image, topic, 5) for topic in angle_topics("image_raw")}
        bench.wait_until_connected()
        for topic, plane in zip(angle_topics("image_raw"), planes(np.tile(CELL_A, (16, 16))), strict=True):
            image = image_message(plane, "mono8")
            image.header = header(7)
            bench.inputs[topic].publish(image)
        assert np.allclose(np.degrees(pixels_from_image(bench.outputs(7, ["aolp"])["aolp"])), 26.565, atol=0.01)
