"""Sizes and ages as people write them, and the size that a cache keeps to."""

import os
import re
from datetime import timedelta

from shadercache.errors import CacheError

_DEFAULT_MAX_SIZE = "5GB"

_PREFIXES = (("kilo", "kibi"), ("mega", "mebi"), ("giga", "gibi"), ("tera", "tebi"))
_BYTES = dict.fromkeys(("", "b", "byte", "bytes"), 1) | {
    unit: base**power
    for power, (decimal, binary) in enumerate(_PREFIXES, 1)
    for base, short, long in ((1000, decimal[0], decimal), (1024, f"{binary[0]}i", binary))
    for unit in (short, f"{short}b", f"{long}byte", f"{long}bytes")
}
_DAY = 86400
_SECONDS = {
    unit: seconds
    for units, seconds in {
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": _DAY,
        "w wk wks week weeks": 7 * _DAY,
        "mo month months": 30 * _DAY,
        "y yr yrs year years": 365 * _DAY,
    }.items()
    for unit in units.split()
}
_QUANTITY = r"([0-9]{1,18}(?:\.[0-9]+)?|\.[0-9]+)\s*+([a-z]*+)"


def size_limit() -> int:
    try:
        return in_bytes(os.environ.get("SHADERCACHE_MAX_SIZE", "").strip() or _DEFAULT_MAX_SIZE)
    except CacheError as error:
        raise CacheError(f"SHADERCACHE_MAX_SIZE: {error}") from None


def in_bytes(size: int | str) -> int:
    """A comma is refused, because "1,500 MB" means two things."""
    match = re.fullmatch(_QUANTITY, str(size).strip().lower())
    if not match or match[2] not in _BYTES:
        raise CacheError(f"{size!r} is not a size, such as 500MB or 1.5GiB")
    return int(float(match[1]) * _BYTES[match[2]])


def in_seconds(age: timedelta | str) -> float:
    """An age may have several parts, as "1d12h" does."""
    text = f"{age.total_seconds():f}s" if isinstance(age, timedelta) else str(age)
    if re.search(r"(?<![A-Za-z])M(?![A-Za-z])", text):
        raise CacheError(f"{text!r} could be minutes or months; write such as 5min or 5 months")
    plain = text.strip().lower()
    parts = re.findall(_QUANTITY, plain)
    is_whole = re.fullmatch(rf"(?>{_QUANTITY}(,?\s*))+", plain)
    if not is_whole or any(unit not in _SECONDS for _, unit in parts):
        raise CacheError(f"{text!r} is not an age, such as 30 days or 12h")
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)
