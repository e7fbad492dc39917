"""The state that carries over from one frame of a camera to the next."""

from __future__ import annotations

from dataclasses import replace

from cdpr_ros.frame import Frame, Mosaic
from cdpr_ros.geometry.objects.tracking import ObjectTracker
from cdpr_ros.geometry.temporal_filter import TemporalFilter
from cdpr_ros.pipeline.estimate import Estimate
from cdpr_ros.pipeline.estimator import Estimator
from cdpr_ros.polarization.image import COLOUR_SENSOR


class Stream:
    """Estimates consecutive frames of one camera, with a temporal filter on the depth and lasting ids for the objects.

    It also remembers the colour filter and the bit depth, which cannot be detected in a dark or grey frame.
    It starts again when the frames change their format, or when time jumps back as in a looping bag.

    Example:
        stream = Stream(Estimator())
        clouds = [stream.estimate(frame).points for frame in frames]
    """

    def __init__(self, estimator: Estimator) -> None:
        self._estimator, self._filter = estimator, TemporalFilter()
        self._tracker = ObjectTracker()
        self._format: object = None
        self._stamp_ns, self._bayer, self._bits = 0, "", 0

    def reset(self) -> None:
        """Forget all earlier frames, as after a change of settings."""
        self._bayer, self._bits = "", 0
        self._filter.reset()
        self._tracker.reset()

    def estimate(self, frame: Frame, steady: bool = True, high_quality: bool = False) -> Estimate:
        """Without `steady`, the depth does not depend on earlier frames."""
        picture = frame.picture
        frame_format = picture.size, picture.pixels.dtype if isinstance(picture, Mosaic) else None
        if frame_format != self._format or frame.stamp_ns < self._stamp_ns:
            self.reset()
        self._format, self._stamp_ns = frame_format, frame.stamp_ns
        if not steady:
            self._filter.reset()
        if isinstance(picture, Mosaic):
            picture = replace(picture, bayer=picture.bayer or self._bayer, bits=picture.bits or self._bits)

        estimate = self._estimator.estimate(replace(frame, picture=picture), self._filter, high_quality)
        image = estimate.observation.image
        self._bayer = "rggb" if image.sensor == COLOUR_SENSOR else ""
        if image.levels and image.levels.exceeds_12_bits:
            self._bits = 16
        objects = self._tracker.identify(estimate.view.objects or [], frame.pose)  # a frame without any ages them too
        return estimate if estimate.view.objects is None else replace(estimate, view=estimate.view.with_ids(objects))
