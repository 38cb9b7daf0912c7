"""`ls`, `stats` and `clear`. None of them needs a driver."""

from dataclasses import asdict

from rich.filesize import decimal as format_size

from shadercache import cache
from shadercache.cli.options import CacheDir, Json
from shadercache.cli.output import format_seconds, print_json, print_result, table


def ls(cache_dir: CacheDir = None, json: Json = False) -> None:
    """List the models in the cache, for every device."""
    models = cache.list_models(cache_dir)
    if json:
        print_json([asdict(model) for model in models])
    elif not models:
        print_result(f"No models in {cache.resolve_folder(cache_dir)}")
    else:
        rows = (
            (
                model.name,
                model.identity.backend,
                model.identity.device,
                f"{model.cached}/{model.programs}",
                format_size(model.size_bytes),
            )
            for model in models
        )
        headers = ("Model", "Backend", "Device", "Programs", "Size")
        print_result(table(headers, rows, unbroken=["Backend"], numeric=headers[3:]))


def stats(cache_dir: CacheDir = None, json: Json = False) -> None:
    """Show the cache's size, hits and misses."""
    totals = cache.stats(cache_dir)
    if json:
        print_json(asdict(totals))
        return
    figures = {
        "Folder": totals.folder,
        "Size": format_size(totals.size_bytes),
        "Models": totals.models,
        "Programs": totals.programs,
        "Hits": totals.hits,
        "Misses": totals.misses,
        "Compile time": format_seconds(totals.compile_seconds),
    }
    print_result(*(f"{label:<14}{figure}" for label, figure in figures.items()))


def clear(cache_dir: CacheDir = None, json: Json = False) -> None:
    """Empty the cache. Other files in its folder stay."""
    cleared = cache.clear(cache_dir)
    if json:
        print_json(asdict(cleared))
    else:
        print_result(f"Removed {format_size(cleared.size_bytes)} from {cleared.folder}")
