"""`export`, `import`, `push` and `pull`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import shadercache as sc
from shadercache.cli.formats import format_count, format_identity, format_wrapped
from shadercache.cli.options import CacheDir, Json
from shadercache.cli.output import print_json, print_lines, print_notice

if TYPE_CHECKING:
    from shadercache.cache.transfer.report import Shipment, ShippedDevice

_Bundle = Annotated[Path, typer.Argument(metavar="BUNDLE", help="A ZIP file.")]
_Models = Annotated[
    list[str] | None,
    typer.Argument(metavar="MODEL", help="Files, or names from `ls`. Default: everything."),
]
_RemoteUrl = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="s3://, gs://, az:// or file://. Default: $SHADERCACHE_REMOTE."
    ),
]


def export(
    bundle: _Bundle,
    models: _Models = None,
    weights: Annotated[
        bool, typer.Option("--weights", help="Include prepared graphs, which hold the weights.")
    ] = False,
    cache_dir: CacheDir = None,
    json: Json = False,
) -> None:
    """Write compiled programs to a bundle, for other machines."""
    shipment = sc.Cache(cache_dir).export_bundle(bundle, models or (), weights=weights)
    _report(shipment, f"Exported {_amount(shipment)} to", json)


def import_(bundle: _Bundle, cache_dir: CacheDir = None, json: Json = False) -> None:
    """Merge a bundle into the cache, all of it or nothing."""
    shipment = sc.Cache(cache_dir).import_bundle(bundle)
    _report(shipment, f"Imported {_amount(shipment)} ({shipment.new} new) from", json)


def push(
    models: _Models = None,
    remote: _RemoteUrl = None,
    cache_dir: CacheDir = None,
    json: Json = False,
) -> None:
    """Upload what the remote lacks."""
    shipment = sc.Cache(cache_dir).push(models or (), remote=remote)
    _report(shipment, f"Pushed {_amount(shipment)} ({shipment.new} new) to", json)


def pull(
    models: _Models = None,
    remote: _RemoteUrl = None,
    matching: Annotated[
        bool, typer.Option("--matching", help="Only what matches this machine's devices.")
    ] = False,
    cache_dir: CacheDir = None,
    json: Json = False,
) -> None:
    """Download what the cache lacks. Exit 1 if entries were refused."""
    shipment = sc.Cache(cache_dir).pull(models or (), remote=remote, matching=matching)
    _report(shipment, f"Pulled {_amount(shipment)} ({shipment.new} new) from", json)
    if refused := shipment.refused:
        print_notice("warning", f"refused {format_count(len(refused), 'object')}: {refused[0]}")
        raise typer.Exit(1)


def _amount(shipment: "Shipment") -> str:
    weights = f" and the weights of {format_count(shipment.weights, 'model')}"
    return format_count(shipment.programs, "program") + (weights if shipment.weights else "")


def _report(shipment: "Shipment", summary: str, json: bool) -> None:
    if json:
        print_json(asdict(shipment))
        return
    devices = (line for device in shipment.devices for line in _describe(device))
    print_lines(*devices, f"{summary} {shipment.location}{', signed' * shipment.signed}")


def _describe(device: "ShippedDevice") -> Iterator[str]:
    yield from format_identity(device.identity)
    if device.matches is not None:
        yield f"It {'matches' if device.matches else 'does not match'} this machine."
    users = f" for {', '.join(device.models)}" if device.models else ""
    yield from format_wrapped(format_count(device.programs, "program") + users)
    yield ""
