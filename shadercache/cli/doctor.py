"""`doctor`."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

import shadercache as sc
from shadercache.cli.formats import format_fields, format_seconds, format_wrapped
from shadercache.cli.options import CacheDir, Json
from shadercache.cli.output import print_json, print_lines

if TYPE_CHECKING:
    from shadercache.tools.doctor import Diagnosis, RoundTrip


def doctor(cache_dir: CacheDir = None, json: Json = False) -> None:
    """Try the devices and the cache, and say how to fix each problem."""
    diagnosis = sc.doctor(cache_dir)
    if json:
        print_json({"healthy": diagnosis.healthy, **asdict(diagnosis)})
    else:
        print_lines(*_describe(diagnosis))
    if not diagnosis.healthy:
        raise typer.Exit(1)


def _describe(diagnosis: "Diagnosis") -> Iterator[str]:
    for trip in diagnosis.round_trips:
        device = trip.device
        yield from format_fields(
            {
                "Device": device.name + " (software)" * device.software,
                "Backend": device.backend,
                "Driver": device.driver,
                "Machine code": _outcome(trip),
            }
        )
        yield ""
    chosen = diagnosis.chosen
    yield from format_fields(
        {
            "Default": f"{chosen.name} through {chosen.backend}" if chosen else "none",
            "Because": diagnosis.why,
            "Workers": diagnosis.workers,
            "Folder": diagnosis.folder,
            "Permissions": diagnosis.permissions,
            "Writes go to": diagnosis.store,
        }
    )
    for problem in diagnosis.problems:
        advice, *commands = problem.fix.splitlines()
        yield ""
        yield from format_wrapped(f"{'Problem' if problem.serious else 'Note'}: {problem.what}")
        yield from format_wrapped(f"Fix: {advice}")
        yield from commands


def _outcome(trip: "RoundTrip") -> str:
    if not trip.restore_seconds:
        return trip.outcome
    first, second = format_seconds(trip.compile_seconds), format_seconds(trip.restore_seconds)
    return f"{trip.outcome}: {first} to compile, then {second} in a new process"
