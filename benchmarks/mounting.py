"""The error on glass by where the camera is and which lens it has.

cdpr eval frames --out report && python benchmarks/mounting.py report/scores.json
"""

import json
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

from cdpr_ros import read_frame

RANGES = {
    "angle above the table, degrees": (0, 35, 55, 72, 90),
    "distance along the axis, m": (0, 0.5, 0.8, 1.2, 9),
    "field of view, degrees": (0, 38, 62, 90),
    "width of the view at the table, m": (0, 0.45, 0.65, 9),
}


def mounting(folder: str) -> list[float]:
    frame = read_frame(folder)
    sine, tangent = abs(frame.table_plane[2]), frame.camera.width / frame.camera.fx / 2
    distance_m = abs(frame.table_plane[3]) / sine
    return [np.degrees(np.arcsin(sine)), distance_m, np.degrees(2 * np.arctan(tangent)), 2 * tangent * distance_m]


if __name__ == "__main__":
    frames = json.loads(Path(sys.argv[1]).read_text())["frames"]
    errors = {name: tables["metric"].get("glass", {}).get("error mm") for name, tables in frames.items()}
    *columns, errors_mm = np.array([[*mounting(name), error] for name, error in errors.items() if error]).T
    for (title, bounds), values in zip(RANGES.items(), columns, strict=True):
        print(title)
        for low, high in pairwise(bounds):
            chosen = errors_mm[(values > low) & (values <= high)]
            print(f"  {low} to {high}: median {np.median(chosen):.1f} mm, over {len(chosen)} frames")
