"""The cache's models and programs as text."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime

from rich.filesize import decimal as format_size

from shadercache.cache.inventory import ModelListing, ProgramListing
from shadercache.cli.formats import (
    format_count,
    format_fields,
    format_identity,
    format_seconds,
    format_table,
    format_wrapped,
)

Listing = ModelListing | ProgramListing

_KEY_DIGITS = 12
_AGES = (("day", 86400), ("hour", 3600), ("minute", 60))


def by_device(listings: Sequence[Listing]) -> list[str]:
    lines, names = [], _distinct_names([x for x in listings if isinstance(x, ModelListing)])
    for identity in sorted({listing.identity for listing in listings}, key=str):
        group = [listing for listing in listings if listing.identity == identity]
        lines += [
            *format_identity(identity),
            *_models([each for each in group if isinstance(each, ModelListing)], names),
            *_programs([each for each in group if isinstance(each, ProgramListing)], users=True),
            "",
        ]
    return lines[:-1]


def details(listing: Listing, programs: Sequence[ProgramListing], source: bool) -> Iterator[str]:
    fields: dict[str, object]
    if isinstance(listing, ModelListing):
        shown = [program for program in programs if program.key in listing.program_keys]
        fields = {
            listing.kind.capitalize(): listing.name,
            "Digest": listing.digest,
            "Here": listing.status,
            "Last used": f"{listing.last_used.astimezone():%Y-%m-%d %H:%M:%S}",
            "Programs": f"{listing.cached} of {listing.programs}",
        }
    else:
        shown = [listing]
        fields = {
            "Program": listing.name,
            "Key": listing.key,
            "Machine code": "not captured (primed)" if listing.primed else "captured",
            "Used by": ", ".join(listing.models) or "no model",
        }
    fields["Size"] = format_size(listing.size_bytes)
    fields["Compile time"] = _compile_time(listing)
    for part, value in asdict(listing.identity).items():
        fields[part.replace("backend_", "").capitalize()] = value or "none"
    yield from format_fields(fields)
    if isinstance(listing, ModelListing):
        yield from ("", *_programs(shown, users=False))
    for program in shown if source else ():
        yield from ("", f"// {program.name}", *program.source.expandtabs(4).splitlines())


def abridged(text: str) -> str:
    """With only the start of each key."""
    return re.sub(r"[0-9a-f]{64}", lambda key: key[0][:_KEY_DIGITS], text)


def _distinct_names(models: list[ModelListing]) -> dict[tuple[str, str], str]:
    """Models that share a name get the start of their digest too, which `show` takes."""
    distinct = {(model.name, model.digest) for model in models}
    counts = Counter(name for name, _ in distinct)
    return {
        (name, digest): f"{name} {digest[:_KEY_DIGITS]}" if counts[name] > 1 else name
        for name, digest in distinct
    }


def _models(models: list[ModelListing], names: Mapping[tuple[str, str], str]) -> list[str]:
    rows = [
        (
            names[m.name, m.digest],
            m.status,
            f"{m.cached}/{m.programs}",
            format_size(m.size_bytes),
            _age(m.last_used),
        )
        for m in models
    ]
    headers = ("Model", "Here", "Programs", "Size", "Last used")
    return format_table(headers, rows, left=2) if rows else []


def _programs(programs: list[ProgramListing], *, users: bool) -> Iterator[str]:
    """Models' names are too long for a column, so they go under each program."""
    rows = [
        (p.name, p.key[:_KEY_DIGITS], format_size(p.size_bytes), _compile_time(p)) for p in programs
    ]
    if not rows:
        return
    header, *table = format_table(("Program", "Key", "Size", "Compile time"), rows, left=2)
    yield header
    pending = programs[::-1]
    for line in table:
        yield line
        if users and pending[-1].key[:_KEY_DIGITS] in line:
            names = ", ".join(pending.pop().models) or "no model"
            yield from format_wrapped(f"used by {names}", indent=2)


def _compile_time(listing: Listing) -> str:
    return "unknown" if listing.compile_seconds is None else format_seconds(listing.compile_seconds)


def _age(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    ages = (format_count(int(seconds // n), unit) for unit, n in _AGES if seconds >= n)
    return next((f"{age} ago" for age in ages), "just now")
