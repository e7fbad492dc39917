"""Message classes by name. rosidl_runtime_py does this too, but the ROS wheels lack it."""

from importlib import import_module
from typing import Any


def message_class(name: str) -> Any:
    package, _, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)
