"""Caches that hold users' words. A worker empties them now and then, so forgotten words go."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")

_clears: list[Callable[[], None]] = []


def cached(size: int) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """As `lru_cache`, until the next `clear`."""

    def wrap(function: Callable[..., T]) -> Callable[..., T]:
        wrapped = lru_cache(maxsize=size)(function)
        _clears.append(wrapped.cache_clear)
        return wrapped

    return wrap


def clear() -> None:
    for each in _clears:
        each()
