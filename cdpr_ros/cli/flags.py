"""Command-line flags and YAML files for groups of options."""

from __future__ import annotations

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Collection
from pathlib import Path
from typing import Any

from cdpr_ros.core.options import Group, Options, read_config


def add_flags(parser: ArgumentParser, *groups: type[Options], only: Collection[str] = ()) -> None:
    flags = parser.add_argument_group("settings")
    flags.add_argument("--config", type=Path, metavar="YAML", help="File of 'name: value' lines. Flags override it.")
    for name, rules in (entry for group in groups for entry in group.options()):
        if only and name not in only:
            continue
        details: dict[str, Any]
        if isinstance(rules.default, bool):
            details = {"action": BooleanOptionalAction}
        elif isinstance(rules.default, tuple):
            details = {"type": float, "nargs": rules.length, "metavar": "X"}
        else:
            details = {"type": type(rules.default), "metavar": "TEXT" if isinstance(rules.default, str) else "N"}
        flags.add_argument(
            f"--{name.replace('_', '-')}", default=SUPPRESS, help=rules.summary.replace("%", "%%"), **details
        )


def add_camera_info_alias(parser: ArgumentParser) -> None:
    """The name that `cdpr infer` has for the setting camera_info_file."""
    parser.add_argument(
        "--camera-info", dest="camera_info_file", default=SUPPRESS, metavar="YAML", help="As --camera-info-file."
    )


def read_flags(arguments: Namespace, group: type[Group], beside: type[Options] = Options) -> Group:
    """`beside` is another group that the same config file may hold."""
    given = {name: getattr(arguments, name) for name, _ in group.options() if name in arguments}
    config, others = read_config(arguments.config) if arguments.config else {}, dict(beside.options())
    return group.from_mapping({name: value for name, value in config.items() if name not in others} | given)
