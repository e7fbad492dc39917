"""The `~/scan` service: collects views from a camera that moves, and combines them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.task import Future

from cdpr_ros.core.errors import InputError, describe
from cdpr_ros.core.poses import stands_still
from cdpr_ros.core.settings import NodeSettings
from cdpr_ros.frame import Frame
from cdpr_ros.io.messages.objects import OBJECT_FIELDS
from cdpr_ros.io.messages.outputs import cloud_fields, header_fields
from cdpr_ros.io.messages.topics import MARKERS, OBJECTS, POINT_CLOUD
from cdpr_ros.pipeline.estimator import Estimator
from cdpr_ros.pipeline.scan import Scan
from cdpr_ros.ros.classes import build_message, message_class
from cdpr_ros.ros.requests import Requests, deadline_after
from cdpr_ros.srv import Scan as Service

_TOPICS = {"points": POINT_CLOUD, "objects": OBJECTS, "markers": MARKERS}


@dataclass
class _Activation:
    estimator: Estimator
    enqueue: Callable[[Callable[[], None]], None]  # runs a task on the worker's thread
    scan: Scan
    pose_frame: str = ""  # of the views so far


class Scanning:
    """Lives as long as the node, so that a call to an inactive node is answered too."""

    def __init__(self, node: Node, requests: Requests, settings: Callable[[], NodeSettings]) -> None:
        self._node, self._requests, self._settings = node, requests, settings
        self._active: _Activation | None = None
        self._publishers: dict[str, Any] = {}
        node.create_service(Service, "~/scan", self._serve, callback_group=ReentrantCallbackGroup())

    def activate(self, estimator: Estimator, enqueue: Callable[[Callable[[], None]], None]) -> None:
        self._active = _Activation(estimator, enqueue, Scan(estimator))
        self._renew_publishers()

    def deactivate(self) -> None:
        self._active = None
        self._renew_publishers()

    def _renew_publishers(self) -> None:
        """Or a late subscriber would get the result of an earlier scan."""
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._publishers = {
            kind: self._node.create_publisher(message_class(kind), f"~/scan/{topic}", latched)
            for topic, kind in _TOPICS.items()
            if self._active
        }

    async def _serve(self, request: Service.Request, _: Service.Response) -> Service.Response:
        task: Callable[[_Activation], dict[str, Any]] | None
        task = {Service.Request.RESULT: self._result, Service.Request.RESET: _reset}.get(request.command)
        try:
            if request.command == Service.Request.ADD_VIEW:
                task = partial(_add, self._settings().pose_frame, await self._still_frame(request.timeout_s))
            if not task:
                raise InputError(f"command must be 0 (add a view), 1 (result) or 2 (reset), not {request.command}")
            if not (active := self._active):
                raise InputError("the node is not active")
        except InputError as error:
            return Service.Response(reason=str(error), views=len(self._active.scan) if self._active else 0)
        answer = Future()
        active.enqueue(lambda: answer.set_result(_response(task, active)))
        response = await answer
        if task is _reset:
            self._renew_publishers()
        return response

    async def _still_frame(self, timeout_s: float) -> Frame:
        """Motion blurs the image, and turns any error in its stamp into an error in its pose."""
        if not self._settings().pose_frame:
            raise InputError("set pose_frame to a TF frame that is fixed to the scene, such as base_link")
        deadline, previous, cause = deadline_after(timeout_s), None, ""
        while True:
            try:
                frame = await self._requests.next_frame(deadline)
            except InputError as error:
                raise InputError(f"{error}{cause}") from None
            if frame.pose is None:
                cause = f"; {'; '.join(frame.warnings)}"
            elif previous and previous.pose is not None:
                if stands_still(previous.pose, frame.pose, frame.stamp_ns - previous.stamp_ns):
                    return frame
                cause = "; the camera did not stand still"
            previous = frame

    def _result(self, active: _Activation) -> dict[str, Any]:
        result = active.scan.result()
        newest_ns = max(each.observation.frame.stamp_ns for each in result.views.values())
        header = header_fields(newest_ns, active.pose_frame)
        fields = {kind: OBJECT_FIELDS[kind](result.objects, header) for kind in (OBJECTS, MARKERS)}
        fields[POINT_CLOUD] = cloud_fields(result.points[None], self._settings()) | {"header": header}
        messages = {kind: build_message(kind, each) for kind, each in fields.items()}
        for kind, message in messages.items():
            self._publishers[kind].publish(message)
        reason = "; ".join(f"{name} is left out: {cause}" for name, cause in result.left_out.items())
        return {"reason": reason, "cloud": messages[POINT_CLOUD], "objects": messages[OBJECTS]}


def _add(pose_frame: str, frame: Frame, active: _Activation) -> dict[str, Any]:
    if len(active.scan) and pose_frame != active.pose_frame:
        raise InputError(f"the earlier views are in '{active.pose_frame}'; reset the scan after changing pose_frame")
    active.scan.add(frame)
    active.pose_frame = pose_frame
    return {}


def _reset(active: _Activation) -> dict[str, Any]:
    active.scan = Scan(active.estimator)
    return {}


def _response(task: Callable[[_Activation], dict[str, Any]], active: _Activation) -> Service.Response:
    try:
        fields = task(active) | {"success": True}
    except Exception as error:  # the worker must also survive a bug or running out of memory
        fields = {"reason": describe(error)}
    return Service.Response(views=len(active.scan), **fields)
