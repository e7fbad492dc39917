"""Failures that the user can fix. Their text is shown as it is, without a traceback."""

import re


class CdprError(Exception):
    """Base of every error whose message names the cause and the fix.

    Example:
        try:
            estimate = estimator.estimate(read_frame("raw.png"))
        except CdprError as error:
            print(error)
    """


class InputError(CdprError):
    """A frame, file or message cannot be used."""


class SettingError(CdprError):
    """A setting is unknown or out of range."""


class ModelError(CdprError):
    """A model cannot be loaded or gave no usable result."""


class AnchorError(CdprError):
    """Relative depth cannot be turned into metres."""


def describe(error: Exception) -> str:
    """One line for a log. Other libraries' messages often make sense only with their type."""
    return str(error) if isinstance(error, CdprError) else f"{type(error).__name__}: {error}"


def without_numbers(message: str) -> str:
    """Remove the numbers, so that messages that differ only in their numbers compare equal."""
    return re.sub(r"\b\d[\d.]*", "", message)
