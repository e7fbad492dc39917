"""The `~/estimate` service: one estimate from a frame taken after the call."""

from __future__ import annotations

import math
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.task import Future

from cdpr_ros.core.errors import InputError
from cdpr_ros.frame import Frame
from cdpr_ros.pipeline.estimate import Estimate
from cdpr_ros.ros.outputs import Messages
from cdpr_ros.ros.process import STEADY_CLOCK
from cdpr_ros.srv import Estimate as Service

_DEFAULT_TIMEOUT_S = 10.0
_MAX_CLOCK_OFFSET_NS = 10 * 10**9
_DISTRUST_S = 60.0
_QUEUE = 256  # calls and answers; the default of 10 loses some of a burst
_FIELDS = {
    "transparency": "transparency",
    "instances": "instances",
    "objects": "objects",
    "depth": "depth",
    "normals": "normals",
    "confidence": "confidence",
    "cloud": "points",
    "camera_info": "camera_info",
}


def deadline_after(timeout_s: float) -> float:
    return time.monotonic() + (timeout_s if timeout_s > 0 else _DEFAULT_TIMEOUT_S)


@dataclass(eq=False)
class Call:
    called_ns: int
    deadline: float
    high_quality: bool
    wants_frame: bool = False  # and no estimate
    answer: Future = field(default_factory=Future)  # what it wants, or the reason for a failure
    frames_since_call: int = 0

    def accepts_image(self, capture_ns: int | None) -> bool:
        """Without a trustworthy capture time, the first image is skipped: it may have been under way."""
        self.frames_since_call += 1
        return self.frames_since_call > 1 if capture_ns is None or not self.called_ns else capture_ns >= self.called_ns


class Requests:
    """Lives as long as the node, so that a call to an inactive node is answered too."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._calls: list[Call] = []
        self._lock = threading.Lock()
        self._active = False
        self._ran_ahead_at = -math.inf
        node.create_service(
            Service,
            "~/estimate",
            self._serve,
            qos_profile=QoSProfile(depth=_QUEUE),
            callback_group=ReentrantCallbackGroup(),
        )
        node.create_timer(0.1, self._expire, clock=STEADY_CLOCK)

    def set_active(self, active: bool) -> None:
        self._active = active
        self.finish(list(self._calls), "the node was deactivated")

    def calls_for_image(self, stamp_ns: int | None, arrival_ns: int) -> list[Call]:
        """The pending calls that an image can answer. Call once per image, with its stamp if that is the camera's."""
        # No image arrives before it is taken. A stamp that says so comes from a clock that runs ahead.
        if stamp_ns is not None and stamp_ns > arrival_ns:
            self._ran_ahead_at = time.monotonic()
        is_ahead = time.monotonic() - self._ran_ahead_at < _DISTRUST_S
        is_on_our_clock = stamp_ns is not None and not is_ahead and arrival_ns - stamp_ns < _MAX_CLOCK_OFFSET_NS
        with self._lock:
            return [call for call in self._calls if call.accepts_image(stamp_ns if is_on_our_clock else None)]

    def answer(self, calls: list[Call], messages: Messages, estimate: Estimate) -> None:
        if calls:
            present = {name: messages[topic] for name, topic in _FIELDS.items() if messages[topic]}
            anchor = estimate.anchor.kind if estimate.anchor else ""
            present["has_objects"] = "objects" in present
            response = Service.Response(success=not estimate.reason, reason=estimate.reason, anchor=anchor, **present)
            self.finish(calls, response)

    def finish(self, calls: list[Call], answer: Service.Response | Frame | str) -> None:
        with self._lock:
            for call in calls:
                if call in self._calls:
                    self._calls.remove(call)
                    call.answer.set_result(answer)

    def _expire(self) -> None:
        for call in list(self._calls):
            if time.monotonic() > call.deadline:
                cause = "no new frame was ready" if call.frames_since_call else "no frame arrived"
                self.finish([call], f"timed out: {cause}")

    async def next_frame(self, deadline: float) -> Frame:
        """The first one taken from now on. Raises `InputError` if none comes."""
        if isinstance(answer := await self._wait(deadline, wants_frame=True), str):
            raise InputError(answer)
        return answer

    async def _serve(self, request: Service.Request, _: Service.Response) -> Service.Response:
        answer = await self._wait(deadline_after(request.timeout_s), request.high_quality)
        return Service.Response(reason=answer) if isinstance(answer, str) else answer

    async def _wait(self, deadline: float, high_quality: bool = False, wants_frame: bool = False) -> Any:
        if not self._active:
            return "the node is not active"
        if time.monotonic() > deadline:
            return "timed out"
        call = Call(self._node.get_clock().now().nanoseconds, deadline, high_quality, wants_frame)
        with self._lock:
            self._calls.append(call)
        return await call.answer
