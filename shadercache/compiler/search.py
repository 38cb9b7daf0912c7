"""Remembering that `auto` found no GPU through wgpu, so that later starts do not look again."""

from dataclasses import replace

from shadercache.backends.machine import driver_setup
from shadercache.cache import SearchEntry, Store
from shadercache.compiler.keys import digest_of
from shadercache.compiler.records import Request
from shadercache.device import Device


def with_hindsight(store: Store, request: Request) -> Request:
    fruitless = _search_for(request)
    return (
        replace(request, opengl_first=True)
        if fruitless and store.search() == fruitless
        else request
    )


def note_choice(store: Store, request: Request, chosen: Device) -> None:
    if chosen.backend == "moderngl" and (fruitless := _search_for(request)):
        store.put_search(fruitless)


def _search_for(request: Request) -> SearchEntry | None:
    unconstrained = request.backend == "auto" and request.device is None
    setup = driver_setup() if unconstrained else []
    return SearchEntry(digest_of(*setup)) if setup else None
