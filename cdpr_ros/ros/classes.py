"""Looks up a message class by its name. rosidl_runtime_py can do this too, but the ROS wheels do not include it."""

from importlib import import_module
from typing import Any


def message_class(name: str) -> Any:
    package, _, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)
