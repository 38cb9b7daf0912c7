"""`ls`, `show`, `stats`, `fsck`, `prune` and `clear`. None of them needs a driver."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.filesize import decimal as format_size

import shadercache as sc
from shadercache.cli.formats import format_count, format_fields, format_seconds, format_wrapped
from shadercache.cli.options import CacheDir, Json
from shadercache.cli.output import print_json, print_lines

if TYPE_CHECKING:
    from shadercache.cache.inventory import CacheStats, ModelListing, ProgramListing


def ls(
    programs: Annotated[bool, typer.Option("--programs", help="List programs instead.")] = False,
    cache_dir: CacheDir = None,
    json: Json = False,
) -> None:
    """List the cache's models, and whether they are warm here."""
    from shadercache.cli import listings

    cache = sc.Cache(cache_dir)
    found = cache.programs() if programs else cache.models()
    if json:
        print_json([_as_json(listing) for listing in found])
    else:
        nothing = f"No {'programs' if programs else 'models'} in {cache.folder}"
        print_lines(*listings.by_device(found) or [nothing])


def show(
    what: Annotated[
        str,
        typer.Argument(
            metavar="KEY-PREFIX|MODEL", help="A model's file or name, or a program's key or name."
        ),
    ],
    source: Annotated[bool, typer.Option("--source", help="Print the shaders too.")] = False,
    cache_dir: CacheDir = None,
    json: Json = False,
) -> None:
    """Show the details of a model or a program."""
    from shadercache.cli import listings

    cache = sc.Cache(cache_dir)
    found, programs = cache.show(what), cache.programs()
    if not json:
        blocks = (listings.details(listing, programs, source) for listing in found)
        print_lines(*[line for block in blocks for line in ("", *block)][1:])
        return
    records = [_as_json(listing, source) for listing in found]
    for record in records:
        if keys := record.get("program_keys"):
            record["entries"] = [_as_json(each, source) for each in programs if each.key in keys]
    print_json(records)


def stats(
    zero: Annotated[bool, typer.Option("--zero", help="Set the counts to zero first.")] = False,
    cache_dir: CacheDir = None,
    json: Json = False,
) -> None:
    """Show the cache's size, hits and misses."""
    cache = sc.Cache(cache_dir)
    if zero:
        cache.zero_stats()
    if json:
        print_json(asdict(cache.stats()))
    else:
        print_lines(*_describe(cache.stats()))


def fsck(
    repair: Annotated[bool, typer.Option("--repair", help="Remove what is damaged.")] = False,
    cache_dir: CacheDir = None,
    json: Json = False,
) -> None:
    """Exit 0 if the cache is sound or repaired, and 1 if not."""
    audit = sc.Cache(cache_dir).fsck(repair=repair)
    if json:
        print_json(asdict(audit))
    else:
        from shadercache.cli.listings import abridged

        outcome = "removed" if repair else "`shadercache fsck --repair` removes them"
        print_lines(
            *(f"Damaged: {abridged(name)}" for name in audit.damaged),
            f"{audit.checked} checked, {len(audit.damaged)} damaged"
            + f"; {outcome}" * bool(audit.damaged),
        )
    if audit.damaged and not audit.repaired:
        raise typer.Exit(1)


def prune(
    max_size: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Such as 500MB. Default: $SHADERCACHE_MAX_SIZE, or 5GB."),
    ] = None,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Remove what is unused for, say, 30d.")
    ] = None,
    other_devices: Annotated[
        bool, typer.Option("--other-devices", help="Remove what this machine cannot use.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    cache_dir: CacheDir = None,
    json: Json = False,
) -> None:
    """Remove whole models, least recently used first."""
    pruned = sc.Cache(cache_dir).prune(
        max_size=max_size, older_than=older_than, other_devices=other_devices, dry_run=dry_run
    )
    if json:
        print_json({"dry_run": dry_run, **asdict(pruned)})
        return
    print_lines(
        f"{'Would remove' if dry_run else 'Removed'} {format_count(len(pruned.models), 'model')} "
        f"and {format_count(pruned.programs, 'program')}: {format_size(pruned.freed_bytes)}, "
        f"leaving {format_size(pruned.size_bytes)}",
        *(line for name in pruned.models for line in format_wrapped(name, indent=2)),
    )


def clear(cache_dir: CacheDir = None, json: Json = False) -> None:
    """Empty the cache, leaving other files in its folder."""
    cleared = sc.Cache(cache_dir).clear()
    if json:
        print_json(asdict(cleared))
    else:
        print_lines(f"Removed {format_size(cleared.size_bytes)} from {cleared.folder}")


def _describe(totals: "CacheStats") -> Iterator[str]:
    figures = {
        "Folder": totals.folder,
        "Size": f"{format_size(totals.size_bytes)} of {format_size(totals.max_size_bytes)}",
        "Models": totals.models,
        "Programs": totals.programs,
        "Compile time": format_seconds(totals.compile_seconds),
        "Time saved": format_seconds(totals.saved_seconds),
        "Hits": totals.hits,
        "Misses": totals.misses,
    }
    yield from format_fields(figures)
    for reason, count in totals.misses_by_reason.items():
        yield f"{count:>6} {reason}"


def _as_json(listing: "ModelListing | ProgramListing", source: bool = False) -> dict[str, Any]:
    record = asdict(listing)
    if "last_used" in record:
        record["last_used"] = record["last_used"].isoformat()
    if not source:
        record.pop("source", None)
    return record
