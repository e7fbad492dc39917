"""Median time from a raw frame in memory to its cloud, stage by stage.

python benchmarks/latency.py FRAME_FOLDER
"""

import sys
import time
from dataclasses import replace
from statistics import median

import numpy as np

from cdpr_ros import Estimator, Frame, read_frame
from cdpr_ros.frame import Mosaic

SIZES = ((768, 1024), (2048, 2448), (3008, 4112))


def at_size(frame: Frame, height: int, width: int) -> Frame:
    """Repeats whole 4 x 4 blocks, which keeps the mosaic intact."""
    rows, columns = (
        np.arange(new) // 4 * old // new * 4 + np.arange(new) % 4
        for new, old in zip((height, width), frame.picture.size, strict=True)
    )
    camera = frame.camera.resized(height, width)
    depth = replace(frame.depth, camera=frame.camera.resized(*frame.depth.depth_m.shape))
    return Frame(Mosaic(frame.picture.pixels[np.ix_(rows, columns)]), camera, depth)


def main(folder: str) -> None:
    estimator = Estimator()
    print(estimator)
    for size in SIZES:
        frame, runs = at_size(read_frame(folder), *size), []
        for _ in range(21):
            start = time.perf_counter()
            estimate = estimator.estimate(frame)
            assert estimate.points is not None, estimate.reason
            runs.append(estimate.timings_ms | {"to cloud": 1e3 * (time.perf_counter() - start)})
        stages = ", ".join(f"{stage} {median(run[stage] for run in runs[1:]):.0f} ms" for stage in runs[0])
        print(f"{size[1]} x {size[0]}: {stages}")


if __name__ == "__main__":
    main(sys.argv[1])
