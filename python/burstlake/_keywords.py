"""Finds a command's flags among the keywords of its method."""

import copy
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from ._binary import Option

Method = TypeVar("Method", bound=Callable[..., Any])


def flags_among(given: Mapping[str, Any], method: Callable[..., object]) -> dict[str, Option]:
    """The arguments that the method takes only by keyword."""
    parameters = inspect.signature(method).parameters.values()
    return {each.name: given[each.name] for each in parameters if each.kind is each.KEYWORD_ONLY}


def with_settings(method: Method) -> Method:
    """Lets a method of `Lake` take the lake's settings, such as `threads`, for one call.

    A keyword that is unknown goes to the command with them, which refuses it and names the nearest flag.
    """
    parameters = inspect.signature(method).parameters

    @functools.wraps(method)
    def call(lake: Any, /, *values: object, **keywords: object) -> object:
        own = {name: value for name, value in keywords.items() if name in parameters}
        others = {name: value for name, value in keywords.items() if name not in parameters}
        lake = copy.copy(lake)
        lake.settings = {**lake.settings, **others}
        return method(lake, *values, **own)

    return cast(Method, call)
