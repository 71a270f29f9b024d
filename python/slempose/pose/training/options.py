"""A method's training options: each is declared once, with its help and its range."""

import math
import os
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from slempose.errors import InputError

Value = TypeVar("Value", bool, int, float, str)


def option(
    default: Value, text: str, *, least: float = -math.inf, above: float = -math.inf, most: float = math.inf
) -> Value:
    """A field of `MethodOptions`, of its default's type. `text` is the help of its flag."""
    return field(default=default, metadata={"help": text, "least": least, "above": above, "most": most})


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if wanted := _unmet(value, type(each.default), **each.metadata):
                raise InputError(f"{each.name} must be {wanted}, not {value!r}")


def _unmet(value: Any, kind: type, least: float, above: float, most: float, **_: str) -> str | None:
    """What the value should have been, unless it is."""
    if kind is bool:
        return None if isinstance(value, bool | np.bool_) else "True or False"
    if kind is str:
        return None if isinstance(value, str | os.PathLike) else "text"
    is_number = isinstance(value, Integral if kind is int else Real)
    if is_number and least <= value <= most and above < value < math.inf:
        return None
    bounds = {"at least": least, "above": above, "at most": most}
    stated = " and ".join(f"{words} {bound:g}" for words, bound in bounds.items() if math.isfinite(bound))
    return f"{'a whole' if kind is int else 'a finite'} number, {stated}".removesuffix(", ")


@dataclass(frozen=True, kw_only=True)
class NetworkOptions(MethodOptions):
    rotation: float = option(
        30.0, "Degrees that subjects may be turned; 180 if they face any way.", least=0, most=180
    )
    mirror: bool = option(True, "Also learn from mirror images, if joints are named left and right.")
    detector: bool = option(True, "Find people with the bundled locator, rather than learn a new one.")
    locator_steps: int = option(500, "Steps of training a new locator, with 16 views each.", least=1)
