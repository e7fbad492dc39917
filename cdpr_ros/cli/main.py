"""Entry point of `cdpr`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from cdpr_ros import __version__
from cdpr_ros.cli import (
    ablate,
    bag,
    calibrate,
    check,
    dereflect,
    evaluate,
    export,
    fetch,
    infer,
    quantize,
    render,
    scan,
    synthesize,
    train,
)
from cdpr_ros.core.errors import CdprError
from cdpr_ros.core.memory import keep_freed_memory
from cdpr_ros.core.threads import limit_spinning

_COMMANDS = {
    "infer": infer,
    "bag": bag,
    "scan": scan,
    "dereflect": dereflect,
    "check": check,
    "calibrate": calibrate,
    "fetch": fetch,
    "export": export,
    "quantize": quantize,
    "render": render,
    "synthesize": synthesize,
    "train": train,
    "eval": evaluate,
    "ablate": ablate,
}
_TRAINING_PACKAGES = ("numba", "skimage", "h5py")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("cdpr", description="Depth and point clouds of glass from a polarization camera.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    arguments = parser.parse_args(argv)
    keep_freed_memory()
    limit_spinning()
    try:
        return int(_COMMANDS[arguments.command].run(arguments))
    except (CdprError, OSError) as error:
        print(f"cdpr: {error}", file=sys.stderr)
    except ModuleNotFoundError as error:
        if error.name not in _TRAINING_PACKAGES:
            raise
        advice = "install the train extra, as docs/install.md says"
        print(f"cdpr: {arguments.command} needs {error.name}; {advice}", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 1
