"""Message classes by name, and messages from dicts. rosidl_runtime_py can do both, but the ROS wheels lack it."""

import re
from array import array
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np


def is_installed(name: str) -> bool:
    """The ROS wheels lack some message packages, such as tf2_msgs and vision_msgs."""
    return find_spec(name.partition("/")[0]) is not None


@cache
def message_class(name: str) -> Any:
    package, *_, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)


def build_message(name: str, fields: dict[str, Any]) -> Any:
    message = message_class(name)()
    for field, value in fields.items():
        empty = getattr(message, field)
        if isinstance(empty, array):  # assigning would check every element in Python
            empty.frombytes(np.ascontiguousarray(value, empty.typecode).view(np.uint8))
        elif isinstance(value, dict):
            setattr(message, field, build_message(_field_type(name, field), value))
        elif isinstance(value, list):
            setattr(message, field, [build_message(_field_type(name, field), each) for each in value])
        else:
            setattr(message, field, value)
    return message


@cache
def _field_type(name: str, field: str) -> str:
    return re.findall(r"\w+/\w+", message_class(name).get_fields_and_field_types()[field])[0]
