"""Whether removing a pane's reflection improves the depth behind it, and what it costs at 5 megapixels."""

from argparse import ArgumentParser
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from measuring import DEVICE, hardware, median_ms, peak_memory_gb, rendered_frame, reset_peak_memory

from cdpr_ros import Estimator, Frame
from cdpr_ros.core.resampling import resize
from cdpr_ros.datasets.examples import find_examples
from cdpr_ros.datasets.pictures import find_pictures, read_pair
from cdpr_ros.evaluation.metrics import score
from cdpr_ros.evaluation.reflections import photographed_through_pane
from cdpr_ros.frame import Mosaic
from cdpr_ros.models.reflection.remover import ReflectionRemover
from cdpr_ros.models.runtime import Runtime
from cdpr_ros.polarization.image import decode_by_colour
from cdpr_ros.simulation.batch_rng import BatchRng


def behind_pane(frame: Frame, picture: Path, seed: int) -> Frame:
    scene = decode_by_colour(frame.picture, frame.picture.size, "auto", torch.device("cpu"))[None]
    room = resize(read_pair(picture).clean, frame.picture.size)
    raw, _ = photographed_through_pane(scene, room, True, BatchRng(room, seed))
    return replace(frame, picture=Mosaic((255 * raw).round().byte().numpy(), "rggb"))


def compare_depth(scenes: Path, pictures: list[Path]) -> None:
    estimators, rows = {use: Estimator(model="compact", dereflect=use) for use in ("none", "depth")}, defaultdict(list)
    for number, example in enumerate(find_examples([scenes])):
        frame, truth = example.read()
        for view, seen in (("no pane", frame), ("pane", behind_pane(frame, pictures[number % len(pictures)], number))):
            for use, estimator in estimators.items():
                tables = score(estimator.estimate(seen), truth)
                rows[view, use].append(
                    (tables["metric"]["glass"].get("error mm", np.nan), tables["mask"]["all"]["glass IoU"])
                )
    for (view, use), figures in rows.items():
        (error_mm, iou), refused = np.nanmean(figures, axis=0), np.isnan(figures).sum()
        print(f"{view}, dereflect {use}: {error_mm:.1f} mm on glass, IoU {iou:.0f}%, {refused} frames without metres")


def time_removal() -> None:
    picture, remover = (
        rendered_frame("2448 x 2048").picture,
        ReflectionRemover("bundled", Runtime.choose("auto", "auto")),
    )
    for size in ((512, 612), picture.size):
        reset_peak_memory()
        elapsed_ms = median_ms(
            lambda size=size: remover.transmission(decode_by_colour(picture, size, "auto", DEVICE)), 4
        )
        print(f"2448 x 2048 to {size[1]} x {size[0]}: {elapsed_ms:.0f} ms, {peak_memory_gb():.2f} GB")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, help="Frame folders with truth and an anchor.")
    parser.add_argument("pictures", type=Path, help="Pictures for the pane to reflect.")
    given = parser.parse_args()
    print(hardware())
    time_removal()
    compare_depth(given.scenes, find_pictures(given.pictures))
