"""Download the models that these settings need, for a robot without a network."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from cdpr_ros.cli.flags import add_flags, read_flags
from cdpr_ros.core.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    add_flags(
        parser, Settings, only=("model", "normals_model", "preset", "tiny_autoencoder", "dereflect", "dereflect_model")
    )


def run(arguments: Namespace) -> int:
    settings = read_flags(arguments, Settings)

    from huggingface_hub.constants import HF_HUB_CACHE

    from cdpr_ros.pipeline.estimator import Estimator

    # Loading also checks that the files are complete. OpenVINO might start from its own cache, and not read them.
    estimator = Estimator(**asdict(settings) | {"backend": "torch"})
    print(f"{estimator.model_name} now loads without a network, here and wherever {HF_HUB_CACHE} is copied to")
    return 0
