"""Looking up the command's subcommands and flags."""

import click
import pytest

from slempose.cli import _root


def find_command(words):
    """The subcommand that a command line names, without its "slempose", and the words that are left."""
    command, rest = _root, list(words)
    while isinstance(command, click.Group):
        command = command.get_command(click.Context(command), rest.pop(0))
        if command is None:
            pytest.fail(f"there is no command {' '.join(words)}")
    return command, rest


def flags_of(command=_root):
    """Those of its subcommands too."""
    context = click.Context(command)
    flags = {flag for each in command.get_params(context) for flag in each.opts + each.secondary_opts}
    children = command.list_commands(context) if isinstance(command, click.Group) else []
    return flags.union(*(flags_of(command.get_command(context, name)) for name in children))
