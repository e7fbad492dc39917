"""Writes a mosaic in the forms that cameras send, without the code under test."""

import cv2
import numpy as np
import torch
from sensor_msgs.msg import CompressedImage, Image

from cdpr_ros.core.settings import StreamSettings
from cdpr_ros.io.messages.assembler import Assembler
from cdpr_ros.io.messages.topics import Topics, angle_topics
from cdpr_ros.polarization.image import decode

SLICES = {0: np.s_[1::2, 1::2], 45: np.s_[::2, 1::2], 90: np.s_[::2, ::2], 135: np.s_[1::2, ::2]}


def message(rows, encoding, width=None, **fields):
    image = Image(height=len(rows), width=width or rows.shape[1], encoding=encoding, step=rows[0].nbytes, **fields)
    image.header.frame_id = "camera"
    image.data.frombytes(rows.tobytes())
    return image


def compressed(pixels, suffix, format_name):
    image = CompressedImage(format=format_name)
    image.data.frombytes(cv2.imencode(suffix, pixels)[1].tobytes())
    return image


def colours(points):
    """RGB of a cloud's packed field."""
    return np.ascontiguousarray(points["rgb"])[..., None].view(np.uint8)[..., 2::-1]


def planes(mosaic, order=(0, 45, 90, 135)):
    return [mosaic[SLICES[angle]] for angle in order]


def tiles(mosaic, order=(0, 45, 90, 135)):
    a, b, c, d = planes(mosaic, order)
    return np.block([[a, b], [c, d]])


def packed_lowest_first(values, bits):
    stream = values.reshape(len(values), -1, 1) >> np.arange(bits) & 1
    return np.packbits(stream.reshape(len(values), -1).astype(np.uint8), axis=1, bitorder="little")


def packed_gige(values):
    a, b = values[:, ::2], values[:, 1::2]
    return np.dstack([a // 16, a % 16 + 16 * (b % 16), b // 16]).reshape(len(values), -1).astype(np.uint8)


def frame_of(*images, info=None, **settings):
    settings = StreamSettings(**settings)
    names = angle_topics("/image_raw") if len(images) == 4 else ["/image_raw"]
    assembler = Assembler(settings, Topics(names, "/camera_info", "/anchor/depth", "/anchor/camera_info"))
    for topic, image in zip(names[1:], images[1:], strict=True):
        assembler.add_angle_image(topic, image)
    assembler.add_camera_info(info)
    return assembler.frame(images[0], 0, settings)


def developed(frame, sensor="auto"):
    return decode(frame.picture, frame.picture.size, sensor, torch.device("cpu"))
