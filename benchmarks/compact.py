"""The compact model from a raw frame in memory to its cloud, against the Depth Anything V2 Small network alone."""

from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch
from measuring import CROWDED_SCENE, SIZES, hardware, median_ms, peak_memory_gb, rendered_frame, reset_peak_memory
from torch.func import functional_call
from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

from cdpr_ros import Estimator, Frame
from cdpr_ros.core.device import to_numpy
from cdpr_ros.geometry.anchors.edge_agreement import edge_agreement
from cdpr_ros.models.compact.quantization import recording_ranges
from cdpr_ros.models.runtime import Runtime
from cdpr_ros.pipeline.image_quality import judge_image
from cdpr_ros.pipeline.metric_view import anchor_prediction

IMAGE = torch.rand(1, 3, 518, 616)


class DepthAnything(torch.nn.Module):
    """transformers' default configuration is V2 Small. Random weights take as long as trained ones."""

    def __init__(self) -> None:
        super().__init__()
        self.network = DepthAnythingForDepthEstimation(DepthAnythingConfig()).eval().requires_grad_(False)
        self.weights = dict(self.network.named_parameters())

    def forward(self, image: torch.Tensor, *weights: torch.Tensor) -> torch.Tensor:
        return functional_call(self.network, dict(zip(self.weights, weights, strict=True)), (image,)).predicted_depth


def peer_on_torch(runtime: Runtime) -> Callable[[], object]:
    network = DepthAnything().network.to(runtime.device, runtime.dtype)
    return partial(network, IMAGE.to(runtime.device, runtime.dtype))


def peer_on_openvino() -> Callable[[], object]:
    """In int8, by the same code as ours."""
    from cdpr_ros.models.openvino_graphs import compile_graph, inference_request

    peer = DepthAnything().eval()
    with recording_ranges(peer.network) as ranges:
        peer.network(IMAGE)
    with TemporaryDirectory() as scratch:
        path, inputs = Path(scratch, "peer.onnx"), (IMAGE, *(each.clone() for each in peer.weights.values()))
        torch.onnx.export(peer, inputs, path, input_names=["image", *peer.weights], verbose=False, external_data=False)
        compiled = compile_graph(path.read_bytes(), {"image": tuple(IMAGE.shape)}, peer.weights, ranges)
    return partial(inference_request(compiled).infer, [IMAGE.numpy()])


def cloud(estimator: Estimator, frame: Frame) -> dict[str, float]:
    estimate = estimator.estimate(frame)
    assert estimate.points is not None, estimate.reason
    return estimate.timings_ms


@torch.inference_mode()
def time_checks_and_objects(estimator: Estimator) -> None:
    estimate = estimator.estimate(rendered_frame("2448 x 2048", scene=CROWDED_SCENE))
    observation, prediction, [anchor] = estimate.observation, estimate.prediction, estimate.observation.anchors
    maps = map(to_numpy, (anchor.depth_m, observation.image.rgb[1], prediction.transparency > 0.3))
    checks = partial(judge_image, observation.frame.picture, observation.image), partial(edge_agreement, *maps)
    print("checking the image: {:.1f} ms, and the depth camera: {:.1f} ms".format(*map(median_ms, checks)))
    with_ms, without_ms = (
        median_ms(partial(anchor_prediction, observation, anchor, each))
        for each in (prediction, replace(prediction, object_mask=None))
    )
    print(f"{len(estimate.objects)} objects: {with_ms - without_ms:.0f} ms")


def main(**settings: bool) -> None:
    estimator = Estimator(model="compact", **settings)
    print(f"{estimator}; {hardware()}")
    for size in SIZES:
        work = partial(cloud, estimator, rendered_frame(size))
        reset_peak_memory()
        for anchor in ("depth", "plane"):
            estimator.update(anchor=anchor)
            stages = ", ".join(f"{stage} {ms:.1f}" for stage, ms in [work() for _ in range(3)][-1].items())
            print(f"{size}, {anchor} anchor: {median_ms(work):.1f} ms ({stages}), {peak_memory_gb():.2f} GB")

    time_checks_and_objects(estimator.with_settings(anchor="depth"))
    ours = partial(cloud, estimator.with_settings(anchor="depth"), rendered_frame("2448 x 2048"))
    peers = {"torch": peer_on_torch(estimator.runtime)}
    if estimator.runtime.uses_openvino:
        peers["OpenVINO in int8"] = peer_on_openvino()
    for name, peer in peers.items():  # in turns, so that a change in the machine's load falls on both
        ours_ms, peer_ms = map(median, zip(*[(median_ms(ours, 1), median_ms(peer, 1)) for _ in range(7)], strict=True))
        print(f"Depth Anything V2 Small at 616 x 518 on {name}: {peer_ms:.1f} ms")
        print(f"    {peer_ms / ours_ms:.1f} times our {ours_ms:.1f} ms at 2448 x 2048")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--cuda-graphs", action="store_true")
    main(**vars(parser.parse_args()))
