"""Estimate every frame of an MCAP or SQLite bag into a new bag. Needs no ROS."""

from __future__ import annotations

import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from threading import Event

from cdpr_ros.cli.flags import add_flags, read_flags
from cdpr_ros.core.errors import InputError, SettingError
from cdpr_ros.core.paths import output_name, repeated_name
from cdpr_ros.core.settings import BagSettings, Settings
from cdpr_ros.core.writing import require_new

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="IN", help="A bag's folder, or its one file.")
    parser.add_argument("out", type=Path, metavar="OUT", help="The output bag, or a folder for several bags.")
    parser.add_argument("--frames", action="store_true", help="Export frame folders, and run no model.")
    add_flags(parser, BagSettings)


def run(arguments: Namespace) -> int:
    settings, jobs = read_flags(arguments, BagSettings), _jobs(arguments.inputs, arguments.out)

    import torch
    from accelerate import PartialState

    from cdpr_ros.io.bags.processing import RECORDABLE_TYPES, export_bag, process_bag
    from cdpr_ros.io.bags.replay import Replay
    from cdpr_ros.pipeline.estimator import Estimator

    if unknown := set(settings.output_names) - RECORDABLE_TYPES.keys():
        raise SettingError(f"outputs must be among {' '.join(RECORDABLE_TYPES)}, not {min(unknown)!r}")
    process = PartialState(cpu=settings.device == "cpu" or not torch.cuda.is_available())
    if settings.device == "auto" and process.num_processes > 1:
        settings = replace(settings, device=str(process.device) if process.device.type == "cuda" else "cpu")
    estimator = cache(lambda: Estimator(**settings.values_of(Settings)))  # after the first bag has been opened

    failed = False
    for source, out in jobs[process.process_index :: process.num_processes]:
        try:
            require_new(out)
            with closing(Replay(source, settings)) as replay:
                print(f"{source}: {' '.join([*replay.topics.images, replay.topics.depth])}", *replay.damage, sep="\n  ")
                if not arguments.frames:
                    print(f"model: {estimator()}")
                with _stop_signals() as stop:
                    if arguments.frames:
                        summary = export_bag(replay, out, settings, stop)
                    else:
                        summary = process_bag(replay, out, estimator(), settings, stop)
        except InputError as error:
            print(f"cdpr: {error}", file=sys.stderr)
            failed = True
            continue
        done = "exported" if arguments.frames else f"processed, {summary.clouds} with a cloud"
        counts = f"{summary.processed} frames {done}, {summary.rejected} rejected"
        print(f"{out}: {counts}{'; interrupted' * stop.is_set()}", *summary.remarks(), sep="\n  ")
        if stop.is_set():
            raise KeyboardInterrupt
        failed |= summary.rejected > 0 or replay.is_incomplete
    return int(failed)


def _jobs(inputs: list[Path], out: Path) -> list[tuple[Path, Path]]:
    from cdpr_ros.io.bags.reader import is_bag

    if len(inputs) == 1:
        return [(inputs[0], out)]
    if out.is_file() or is_bag(out):
        raise InputError(f"{out} is a bag or a file; end the command with a folder for the results")
    names = [output_name(path) for path in inputs]
    if name := repeated_name(names):
        raise InputError(f"two bags are named {name}; give each its own OUT")
    return [(path, out / name) for path, name in zip(inputs, names, strict=True)]


@contextmanager
def _stop_signals() -> Iterator[Event]:
    """Turns signals into an event, so that the current frame is finished. Under nohup, a hang-up stays ignored."""
    stop = Event()
    numbers = [
        number for number in _STOP_SIGNALS if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN
    ]
    handlers = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
