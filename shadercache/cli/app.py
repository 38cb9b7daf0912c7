"""The commands, in the order that `--help` shows."""

import typer

from shadercache.cli import cache_commands, compile_commands, demo, run

app = typer.Typer(
    help="Run neural networks on the GPU with no first-run freeze.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # which halves the time of `--help`
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command()(demo.demo)
app.command()(compile_commands.precompile)
app.command()(compile_commands.check)
app.command()(run.run)
app.command()(cache_commands.ls)
app.command()(cache_commands.stats)
app.command()(cache_commands.clear)
