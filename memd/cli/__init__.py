"""The `memd` command: parse, call, print.

Every command is imported to parse any one of them, so those that need numpy, a model or rich
import them when they run.
"""

import sys

import typer

from memd.cli import doors, messages, operate, transfer
from memd.cli.command import command, fail
from memd.cli.dead import dead
from memd.cli.demo import demo

app = typer.Typer(
    help="One durable memory for any number of AI agents. New here? Try `memd demo`.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

app.command()(demo)
app.command()(command(operate.serve, every_setting=True))
for function in (
    messages.publish,
    transfer.import_,
    messages.recall,
    messages.list_,
    messages.window,
    messages.note,
    messages.tree,
    messages.watch,
    messages.feedback,
    messages.end,
    messages.forget,
    transfer.export,
    operate.spaces,
    operate.status,
    dead,
    operate.reindex,
):
    app.command(function.__name__.rstrip("_"))(command(function))
app.add_typer(doors.token, name="token")
app.command()(command(doors.mcp, every_setting=True))
app.command()(command(doors.inspect))


def main() -> None:
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="memd", standalone_mode=False))
    except typer.TyperException as error:
        message = error.format_message()
        if message.startswith("Usage:"):  # A group was given no command.
            sys.exit(message)
        fail(f"{' '.join(message.split())} (see --help)")
