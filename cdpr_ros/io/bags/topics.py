"""Finds a bag's camera topics."""

from __future__ import annotations

from contextlib import suppress
from itertools import islice
from typing import Any

from cdpr_ros.core.errors import InputError
from cdpr_ros.core.settings import RecordingSettings
from cdpr_ros.io.bags.reader import Bag
from cdpr_ros.io.encodings import raw_encoding
from cdpr_ros.io.messages.decoding import DEPTH_ENCODINGS, GREY_ENCODINGS, raw_from_image
from cdpr_ros.io.messages.topics import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    DISPARITY,
    IMAGE,
    Topics,
    angle_topics,
    base_topic,
    camera_info_topic_for,
    is_own_output,
)
from cdpr_ros.io.messages.transports import encoding_name
from cdpr_ros.io.raw import raw_picture
from cdpr_ros.polarization.inspection import mosaic_warnings


def find_topics(bag: Bag, settings: RecordingSettings) -> Topics:
    first_images, encodings = {}, {}
    for topic in (topic for topic, kind in bag.topics.items() if kind in (IMAGE, COMPRESSED_IMAGE)):
        for record in islice(bag.records([topic]), 3):
            with suppress(InputError):  # one damaged message must not hide its topic, nor stop the others
                first_images[topic] = bag.message(record)
                encodings[topic] = encoding_name(first_images[topic])
                break
    inputs = {topic: name for topic, name in encodings.items() if not is_own_output(topic)}
    depths = [topic for topic, name in inputs.items() if _may_be_depth(topic, name)]
    if settings.raw_form == "topics":
        candidates = [topic.removesuffix("/angle_0") for topic in encodings if topic.endswith("/angle_0")]
    else:
        candidates = [t for t, name in inputs.items() if t not in depths and _may_be_raw(name, settings)]
        polarized = [topic for topic in candidates or depths if _has_polarizer_pattern(first_images[topic], settings)]
        candidates = polarized or candidates  # a driver may label its mosaic 16UC1, like a depth image
    image = _absolute(settings.image_topic) or _single_candidate(bag, candidates, "image_topic")
    if not image:
        found = ", ".join(f"{topic} ('{name}')" for topic, name in encodings.items()) or "no images"
        raise InputError(f"{bag.path} holds {found}, but no raw mosaic; set image_topic, and raw_form or encoding")
    images = angle_topics(image) if settings.raw_form == "topics" else [image]

    depth, disparities = "", [topic for topic, kind in bag.topics.items() if kind == DISPARITY and bag.count(topic)]
    if settings.allows_anchor("depth"):
        depths = [topic for topic in depths if topic not in images] + disparities
        calibrated = [
            topic for topic in depths if camera_info_topic_for(topic) in bag.topics
        ]  # ground truth has no CameraInfo
        depth = _absolute(settings.depth_topic) or _single_candidate(bag, calibrated or depths, "depth_topic")
    info, depth_info = _absolute(settings.camera_info_topic), _absolute(settings.depth_info_topic)
    calibrations = [topic for topic, kind in bag.topics.items() if kind == CAMERA_INFO]
    for topic, present in (
        *((t, list(encodings)) for t in images),
        (depth, [*encodings, *disparities]),
        (info, calibrations),
        (depth_info, calibrations),
    ):
        if topic and topic not in present:
            raise InputError(
                f"{bag.path} has no such messages on {topic}; it has them on {', '.join(present) or 'none'}"
            )
    return Topics(
        images, info or camera_info_topic_for(image), depth, depth_info or (depth and camera_info_topic_for(depth))
    )


def _may_be_depth(topic: str, encoding: str) -> bool:
    return encoding.lower() in DEPTH_ENCODINGS or (encoding.lower() in GREY_ENCODINGS and "depth" in topic.lower())


def _may_be_raw(encoding: str, settings: RecordingSettings) -> bool:
    with suppress(InputError):
        return raw_encoding(settings.encoding or encoding).channels != 3 or settings.raw_form == "tiles"
    return False


def _has_polarizer_pattern(image: Any, settings: RecordingSettings) -> bool:
    """Distinguishes a polarization mosaic from a depth camera's infrared image or a mask."""
    with suppress(InputError):
        pixels, encoding = raw_from_image(image, settings.encoding)
        return not mosaic_warnings(raw_picture([pixels], encoding, settings))
    return False


def _single_candidate(bag: Bag, candidates: list[str], setting: str) -> str:
    # One camera may be recorded in several transports. The plain one is preferred, and `compressed` least.
    ranked = sorted(candidates, key=lambda topic: (topic == base_topic(topic), topic))
    candidates = list({base_topic(topic): topic for topic in ranked}.values())
    if len(candidates) > 1:
        raise InputError(f"{bag.path} has several candidates for {setting}; choose one of {', '.join(candidates)}")
    return "".join(candidates)


def _absolute(topic: str) -> str:
    return topic and "/" + topic.lstrip("/")
