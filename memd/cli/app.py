"""The list of commands, and running one of them.

Every command is imported to parse any one of them, so those that need numpy, a model or rich
import them when they run.
"""

import io
import signal
import sys

import click

from memd.cli.command import command, fail
from memd.cli.commands import corrections, gateways, messages, operate, transfer
from memd.cli.commands.credentials import secrets
from memd.cli.commands.dead import dead
from memd.cli.commands.demo import demo
from memd.cli.commands.hook import hook
from memd.cli.commands.setup import setup

app = click.Group(
    "memd",
    help="One durable memory for any number of AI agents. New here? Try `memd demo`.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        demo,
        command(operate.serve, every_setting=True),
        command(messages.publish),
        command(messages.feedback),
        messages.end,
        command(corrections.correct),
        command(corrections.pin),
        command(corrections.unpin),
        command(corrections.forget),
        command(messages.recall),
        command(messages.profile),
        command(messages.list_),
        messages.window,
        command(messages.note),
        command(messages.tree),
        command(messages.watch),
        command(transfer.import_),
        command(transfer.export),
        command(operate.status),
        command(operate.spaces),
        command(operate.reindex),
        command(dead),
        command(secrets),
        command(gateways.inspect),
        command(gateways.mcp, every_setting=True),
        gateways.token,
        setup,
        hook,
    ],
)
click.version_option(package_name="memd-daemon")(app)


def run_command() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app.main(prog_name="memd", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        fail(f"{' '.join(error.format_message().split())} (see --help)")
    except click.Abort:
        # All is cleaned up. Exiting would crash a thread that is still loading the model.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
