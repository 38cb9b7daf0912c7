"""Sizes and ages as people write them, and the size that a cache keeps to."""

import os
import re
from datetime import timedelta

from shadercache.errors import CacheError

_DEFAULT_MAX_SIZE = "5GB"

_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("i", 1024), ("ib", 1024))
}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_QUANTITY = re.compile(r"([0-9]{1,18}(?:\.[0-9]+)?) *([a-z]*)")


def size_limit() -> int:
    try:
        return in_bytes(os.environ.get("SHADERCACHE_MAX_SIZE") or _DEFAULT_MAX_SIZE)
    except CacheError as error:
        raise CacheError(f"SHADERCACHE_MAX_SIZE: {error}") from None


def in_bytes(size: int | str) -> int:
    return int(_measure(str(size).lower(), _BYTES, "a size, such as 500MB or 2GiB"))


def in_seconds(age: timedelta | str) -> float:
    """Case counts, or "1M", meant as a month, would be a minute."""
    text = f"{age.total_seconds():f}s" if isinstance(age, timedelta) else str(age)
    return _measure(text, _SECONDS, "an age, such as 30d or 12h")


def _measure(text: str, units: dict[str, int], what: str) -> float:
    match = _QUANTITY.fullmatch(text.strip())
    if not match or match[2] not in units:
        raise CacheError(f"{text!r} is not {what}")
    return float(match[1]) * units[match[2]]
