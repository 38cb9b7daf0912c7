"""The commands, in the order that `--help` shows."""

from typing import Annotated

import typer

import shadercache
from shadercache.cli import (
    cache_commands,
    compile_commands,
    doctor,
    exec_command,
    explain,
    profile,
    run,
    transfer_commands,
    verify,
)
from shadercache.cli.demo.command import demo
from shadercache.cli.output import print_lines

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # which halves the time of `--help`
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print_lines(f"shadercache {shadercache.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Run neural networks on the GPU with no first-run freeze."""


app.command()(demo)
app.command()(compile_commands.precompile)
app.command()(compile_commands.check)
app.command()(run.run)
app.command()(profile.profile)
app.command()(explain.explain)
app.command()(verify.verify)
app.command()(cache_commands.ls)
app.command()(cache_commands.show)
app.command()(cache_commands.stats)
app.command()(cache_commands.fsck)
app.command()(cache_commands.prune)
app.command()(cache_commands.clear)
app.command()(transfer_commands.export)
app.command("import")(transfer_commands.import_)
app.command()(transfer_commands.push)
app.command()(transfer_commands.pull)
app.command("exec", context_settings=exec_command.SETTINGS)(exec_command.exec_)
app.command()(doctor.doctor)
