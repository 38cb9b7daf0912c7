"""The commands, in the order and the groups that `--help` shows."""

import typer

from shadercache.cli import cache_commands, demo, model_commands

app = typer.Typer(
    help="Run neural networks on the GPU with no first-run freeze.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command(rich_help_panel="Models")(demo.demo)
app.command(rich_help_panel="Models")(model_commands.precompile)
app.command(rich_help_panel="Models")(model_commands.check)
app.command(rich_help_panel="Models")(model_commands.run)
app.command(rich_help_panel="Cache")(cache_commands.ls)
app.command(rich_help_panel="Cache")(cache_commands.stats)
app.command(rich_help_panel="Cache")(cache_commands.clear)
