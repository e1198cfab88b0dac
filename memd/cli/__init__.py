"""The `memd` command: parse, call, print.

Every command is imported to parse any one of them, so those that need numpy, a model or rich
import them when they run.
"""

import typer

from memd.cli import messages, operate, transfer
from memd.cli.command import command

app = typer.Typer(
    help="One durable memory for any number of AI agents. New here? Try `memd demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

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
    operate.status,
):
    app.command(function.__name__.rstrip("_"))(command(function))


def main() -> None:
    app(prog_name="memd")
