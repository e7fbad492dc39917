"""What carries over from one frame of a camera to the next."""

from __future__ import annotations

from dataclasses import replace

from cdpr_ros.estimate import Estimate
from cdpr_ros.estimator import Estimator
from cdpr_ros.frame import Frame, Mosaic
from cdpr_ros.geometry.steadying import Steadier
from cdpr_ros.polarization.image import COLOUR_SENSOR
from cdpr_ros.settings import StreamSettings

_HIGHEST_12_BIT = 4095


class Stream:
    """A dark or grey frame hides its colour filter and its bit depth, so what one frame has shown stays known."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator, self._steadier = estimator, Steadier()
        self._source: object = None
        self._stamp_ns, self._bayer, self._bits = 0, "", 0

    def estimate(
        self, frame: Frame, stamp_ns: int, settings: StreamSettings, fresh: bool = False, high_quality: bool = False
    ) -> Estimate:
        """A `fresh` estimate's depth owes nothing to earlier frames."""
        picture = frame.picture
        source = settings, picture.size, picture.pixels.dtype if isinstance(picture, Mosaic) else None
        if source != self._source or stamp_ns < self._stamp_ns:  # also when a bag has looped
            self._bayer, self._bits, fresh = "", 0, True
        self._source, self._stamp_ns = source, stamp_ns
        if fresh:
            self._steadier.reset()
        if isinstance(picture, Mosaic):
            if not self._bits and picture.pixels[::7].max() > _HIGHEST_12_BIT:
                self._bits = 16
            picture = replace(picture, bayer=picture.bayer or self._bayer, bits=picture.bits or self._bits)
        steadier = self._steadier if settings.steady else None
        estimate = self._estimator.estimate(replace(frame, picture=picture), steadier, high_quality)
        self._bayer = "rggb" if estimate.sensor == COLOUR_SENSOR else ""
        return estimate
