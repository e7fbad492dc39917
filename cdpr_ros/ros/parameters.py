"""`NodeSettings` as ROS parameters."""

from __future__ import annotations

from collections.abc import Iterable

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from cdpr_ros.core.settings import NodeSettings

_OPTIONS = dict(NodeSettings.options())


def declare_settings(node: Node) -> None:
    for name, rules in _OPTIONS.items():
        # The settings check types themselves. They also accept 1 for 1.0, and a string for a list of numbers.
        descriptor = ParameterDescriptor(
            description=rules.help, additional_constraints=rules.allowed, dynamic_typing=True
        )
        node.declare_parameter(name, "" if rules.default == () else rules.default, descriptor)


def read_settings(node: Node, changes: Iterable[Parameter] = ()) -> NodeSettings:
    values = {name: node.get_parameter(name).value for name in _OPTIONS}
    return NodeSettings(**values | {change.name: change.value for change in changes if change.name in _OPTIONS})
