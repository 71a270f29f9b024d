"""A program that follows the released manual keeps working. test_docs.py checks today's manual."""

import inspect
from pathlib import Path

import pytest

import slempose as sp
from tests.commands import find_command, flags_of

LINES = Path(__file__).with_name("released_interface.txt").read_text().splitlines()
COMMANDS = [line for line in LINES if line.startswith("slempose ")]
CALLS = [line for line in LINES if line.startswith("sp") and line.endswith(")")]
OBJECTS = [line for line in LINES if line.startswith("sp") and line not in CALLS]


@pytest.mark.parametrize("line", COMMANDS)
def test_commands_keep_their_flags(line):
    command, flags = find_command(line.split()[1:])
    assert set(flags) <= flags_of(command)


@pytest.mark.parametrize("line", CALLS)
def test_calls_keep_their_arguments(line):
    function, _, listed = line.removesuffix(")").rpartition("(")
    arguments = listed.replace(",", " ").split()
    keywords = {each.removesuffix("="): None for each in arguments if each.endswith("=")}
    inspect.signature(eval(function, {"sp": sp})).bind(*arguments[: -len(keywords) or None], **keywords)


@pytest.mark.parametrize("line", OBJECTS)
def test_objects_keep_their_attributes(line):
    name, _, attributes = line.partition(":")
    thing = eval(name, {"sp": sp})
    declared = [each for base in getattr(thing, "__mro__", ()) for each in inspect.get_annotations(base)]
    assert set(attributes.split()) <= {*dir(thing), *declared}
