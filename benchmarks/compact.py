"""The compact model from a raw frame in memory to its cloud, against the Depth Anything V2 Small network alone."""

from argparse import ArgumentParser
from functools import partial

import torch
from measuring import SIZES, hardware, median_ms, peak_memory_gb, rendered_frame, reset_peak_memory
from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

from cdpr_ros import Estimator, Frame
from cdpr_ros.models.runtime import Runtime


@torch.inference_mode()
def depth_anything_ms(runtime: Runtime) -> float:
    """transformers' default configuration is V2 Small. Random weights take as long as trained ones."""
    network = DepthAnythingForDepthEstimation(DepthAnythingConfig()).eval().to(runtime.device, runtime.dtype)
    image = torch.rand(1, 3, 518, 616).to(runtime.device, runtime.dtype)
    network(image)
    return median_ms(lambda: network(image), seconds=3)


def cloud(estimator: Estimator, frame: Frame) -> dict[str, float]:
    estimate = estimator.estimate(frame)
    assert estimate.points is not None, estimate.reason
    return estimate.timings_ms


def main(compile_networks: bool) -> None:
    estimator = Estimator(model="compact", compile=compile_networks)
    print(f"{estimator}; {hardware()}")
    for size in SIZES:
        work = partial(cloud, estimator, rendered_frame(size))
        reset_peak_memory()
        for anchor in ("depth", "plane"):
            estimator.update(anchor=anchor)
            stages = ", ".join(f"{stage} {ms:.1f}" for stage, ms in [work() for _ in range(3)][-1].items())
            print(f"{size}, {anchor} anchor: {median_ms(work):.1f} ms ({stages}), {peak_memory_gb():.2f} GB")
    print(f"Depth Anything V2 Small at 616 x 518: {depth_anything_ms(estimator.runtime):.1f} ms")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--compile", action="store_true")
    main(parser.parse_args().compile)
