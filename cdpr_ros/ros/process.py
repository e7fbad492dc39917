"""Startup and shutdown of a node's process."""

from __future__ import annotations

import signal
from collections.abc import Callable

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from cdpr_ros.core.errors import CdprError
from cdpr_ros.core.memory import keep_freed_memory
from cdpr_ros.ros.transport import use_large_message_profile

# For timers that must also run while simulated time is paused.
STEADY_CLOCK = Clock(clock_type=ClockType.STEADY_TIME)

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_node(create: Callable[[], Node]) -> int:
    """Spin until SIGINT or SIGTERM.

    rclpy's own signal handler is not used: it would shut down the context while the worker is still publishing.
    """
    keep_freed_memory()
    use_large_message_profile()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt_once)
    node = None
    try:
        node = create()
        executor = rclpy.get_global_executor()
        executor.add_node(node)
        while True:
            executor.spin_once(timeout_sec=0.1)  # Python handles signals only between waits
    except KeyboardInterrupt:
        return 0
    except CdprError as error:
        rclpy.logging.get_logger("cdpr").fatal(str(error))
        return 1
    finally:
        if node:
            node.destroy_node()
        rclpy.shutdown()


def _interrupt_once(*_: object) -> None:
    """Ctrl-C reaches a launched node twice: from the terminal, and from launch."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
