"""Dataclass fields that carry their own help and limits, and are checked against them."""

from __future__ import annotations

import difflib
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from cdpr_ros.core.errors import SettingError
from cdpr_ros.core.yaml_files import read_yaml

Value = TypeVar("Value")
Group = TypeVar("Group", bound="Options")

_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Option:
    default: Any  # its type is the option's type; a tuple holds numbers
    help: str
    limits: tuple[float, float] | None = None
    choices: Sequence[str] = ()
    length: int = 0  # of a tuple that is not empty
    live: bool = False  # may change while the node runs

    @property
    def allowed(self) -> str:
        """The rule in words; empty if any value of the type is allowed."""
        if self.limits:
            return f"{self.limits[0]} to {self.limits[1]}"
        return f"{self.length} numbers" if self.length else ", ".join(self.choices)

    @property
    def summary(self) -> str:
        allowed = f" Allowed: {self.allowed}." if self.allowed else ""
        return self.help + allowed + ("" if self.default in ("", ()) else f" Default: {self.default}.")

    def checked(self, name: str, value: Any) -> Any:
        """Validate `value` and convert it to the option's type."""
        if isinstance(self.default, tuple):
            return parse_numbers(name, value, self.length)
        kind = type(self.default)
        value = value.item() if getattr(value, "ndim", None) == 0 else value  # a NumPy scalar
        if kind is float and type(value) in (int, str):  # YAML reads 3e-5 as text
            with suppress(ValueError, OverflowError):
                value = float(value)
        if kind is str and (isinstance(value, PathLike) or type(value) is int):
            value = str(value)
        if type(value) is not kind:
            raise SettingError(f"{name} must be {_TYPE_NAMES[kind]}, not {value!r}")
        if self.choices and value not in self.choices:
            raise SettingError(f"{name} must be one of {', '.join(self.choices)}, not {value!r}")
        if self.limits and not self.limits[0] <= value <= self.limits[1]:
            raise SettingError(f"{name} must be from {self.limits[0]} to {self.limits[1]}, not {value}")
        return value


def option(default: Value, help: str, **rules: Any) -> Value:
    return field(default=default, metadata={"option": Option(default, help, **rules)})


def parse_numbers(name: str, value: Any, length: int) -> tuple[float, ...]:
    """`length` finite numbers or none, from a sequence or from text such as '0 0 -1 0.5' or '[0, 0, -1, 0.5]'."""
    format_error = SettingError(f"{name} must be {length} numbers, not {value!r}")
    items = value.strip().strip("[]()").replace(",", " ").split() if isinstance(value, str) else value
    try:
        numbers = tuple(float(item) for item in items)
    except (TypeError, ValueError, OverflowError):
        raise format_error from None
    if len(numbers) not in (0, length) or not all(map(math.isfinite, numbers)):
        raise format_error
    return numbers


def ends_in_unit_quaternion(pose: Sequence[float]) -> bool:
    return abs(math.hypot(*pose[3:]) - 1) < 0.01


def read_config(path: Path) -> dict[str, Any]:
    try:
        values = read_yaml(path)
    except ValueError as error:
        raise SettingError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(values, dict):
        raise SettingError(f"{path} must hold 'name: value' lines")
    return values


@dataclass(frozen=True)
class Options:
    """Base of a group of `option` fields."""

    def __post_init__(self) -> None:
        for name, rules in self.options():
            object.__setattr__(self, name, rules.checked(name, getattr(self, name)))

    @classmethod
    def options(cls) -> Iterator[tuple[str, Option]]:
        return ((entry.name, entry.metadata["option"]) for entry in fields(cls))

    def values_of(self, group: type[Options]) -> dict[str, Any]:
        return {name: getattr(self, name) for name, _ in group.options()}

    def check_live_change(self, updated: Options) -> None:
        for name, rules in self.options():
            if not rules.live and getattr(updated, name) != getattr(self, name):
                raise SettingError(f"{name} cannot change while the model is loaded")

    @classmethod
    def from_mapping(cls: type[Group], values: Mapping[str, Any]) -> Group:
        known = dict(cls.options())
        for name in values.keys() - known.keys():
            nearest = difflib.get_close_matches(str(name), known, n=1)
            raise SettingError(f"there is no setting '{name}'" + (f"; did you mean '{nearest[0]}'?" if nearest else ""))
        return cls(**values)
