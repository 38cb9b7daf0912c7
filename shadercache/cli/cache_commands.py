"""`ls`, `stats` and `clear`. None of them needs a driver."""

from dataclasses import asdict

from rich.filesize import decimal as format_size

from shadercache.cli.formats import format_seconds, format_table
from shadercache.cli.options import CacheDir, Json
from shadercache.cli.output import print_json, print_lines


def ls(cache_dir: CacheDir = None, json: Json = False) -> None:
    """List the models in the cache, by device."""
    from shadercache import cache

    models = cache.list_models(cache_dir)
    if json:
        print_json([asdict(model) for model in models])
        return
    lines = []
    for identity in sorted({model.identity for model in models}, key=str):
        rows = (
            (model.name, f"{model.cached}/{model.programs}", format_size(model.size_bytes))
            for model in models
            if model.identity == identity
        )
        lines += [
            f"Device: {identity.device} through {identity.backend}",
            f"Driver: {identity.driver} {identity.settings}".rstrip(),
            *format_table(("Model", "Programs", "Size"), rows, left=1),
            "",
        ]
    print_lines(*lines[:-1] or [f"No models in {cache.resolve_folder(cache_dir)}"])


def stats(cache_dir: CacheDir = None, json: Json = False) -> None:
    """Show the cache's size, hits and misses."""
    from shadercache import cache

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
    print_lines(*(f"{label:<14}{figure}" for label, figure in figures.items()))


def clear(cache_dir: CacheDir = None, json: Json = False) -> None:
    """Empty the cache, leaving other files in its folder."""
    from shadercache import cache

    cleared = cache.clear(cache_dir)
    if json:
        print_json(asdict(cleared))
    else:
        print_lines(f"Removed {format_size(cleared.size_bytes)} from {cleared.folder}")
