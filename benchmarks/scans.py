"""The error on glass and the time of scans, by their number of views.

python benchmarks/scans.py SCAN...    each is a folder of views with poses and ground truth
"""

import time
from argparse import ArgumentParser
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import hardware
from scipy.spatial.transform import Rotation

from cdpr_ros import CdprError, Estimate, Estimator, Frame, Scan
from cdpr_ros.datasets.examples import find_examples
from cdpr_ros.datasets.ground_truth import GroundTruth
from cdpr_ros.evaluation.metrics import score


def glass_error_mm(estimate: Estimate, truth: GroundTruth) -> float:
    return score(estimate, truth)["metric"]["glass"].get("error mm", np.nan)


def disturbed(frame: Frame, rng: np.random.Generator) -> Frame:
    """By 3 mm and 0.3 degrees, in random directions."""
    error, (shift, turn) = np.eye(4), Rotation.random(2, rng).apply([1, 0, 0])
    error[:3, :3], error[:3, 3] = Rotation.from_rotvec(0.3 * turn, degrees=True).as_matrix(), 0.003 * shift
    return replace(frame, pose=frame.pose @ error)


def main(folders: list[Path], model: str) -> None:
    estimator, rng = Estimator(model=model), np.random.default_rng(0)
    print(f"{estimator}; {hardware()}")
    rows: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for folder in folders:
        frames, truths = zip(*(example.read() for example in find_examples([folder])), strict=True)
        alone = [estimator.estimate(frame) for frame in frames]
        rows["1 view"].append((np.mean(list(map(glass_error_mm, alone, truths))), 0))

        def with_frames(changed: list[Frame], alone: list[Estimate] = alone) -> list[Estimate]:
            return [
                replace(each, observation=replace(each.observation, frame=frame))
                for each, frame in zip(alone, changed, strict=False)
            ]

        cases = {f"{count} views": alone[:count] for count in (2, 3, len(frames))}
        cases["all views, poses off by 3 mm and 0.3 degrees"] = with_frames([disturbed(frame, rng) for frame in frames])
        cases["all views, no anchor"] = [
            estimator.estimate(replace(frame, depth=None, table_plane=())) for frame in frames
        ]
        if folder == folders[0]:
            cases["50 views, by repeating them"] = (alone * 25)[:50]
        for name, estimates in cases.items():
            scan, start = Scan(estimator), time.perf_counter()
            scan.estimates = {str(number): each for number, each in enumerate(estimates)}
            try:
                result = scan.result()
            except CdprError as error:
                print(f"{folder}, {name}: {error}")
                continue
            points, seconds = len(result.points), time.perf_counter() - start
            errors_mm = [glass_error_mm(each, truths[int(view) % len(truths)]) for view, each in result.views.items()]
            rows[name].append((np.mean(errors_mm), seconds))
            print(f"{folder}, {name}: {np.mean(errors_mm):.1f} mm, {points} points", *result.left_out.items())
    for name, row in rows.items():
        print(
            "{}: {:.1f} mm, in {:.1f} s beyond each view's own estimate; {} scans".format(
                name, *np.mean(row, 0), len(row)
            )
        )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--model", default="compact")
    main(**vars(parser.parse_args()))
