"""The commands, in the order and the groups that `--help` shows."""

from collections.abc import Callable

import typer

from shadercache.cli import cache_commands, demo, model_commands

app = typer.Typer(
    help="Run neural networks on the GPU with no first-run freeze.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_PANELS: dict[str, list[Callable[..., None]]] = {
    "Models": [demo.demo, model_commands.precompile, model_commands.check, model_commands.run],
    "Cache": [cache_commands.ls, cache_commands.stats, cache_commands.clear],
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
