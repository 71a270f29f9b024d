"""The public interface as lines of text, one for each fact that a user's program may rely on.

`python -m tests.interface` adds new facts to interface.txt, and never removes one.
"""

import inspect
from pathlib import Path

import click

import slempose as sp
from slempose.cli import _root
from slempose.pose.registry import method_class

RECORD = Path(__file__).with_name("interface.txt")
# Users get these from slempose and never make one, so their constructors may change.
RESULTS = (
    "CascadeLevel",
    "Changes",
    "DecodedPoses",
    "DistractorResult",
    "EnsembleResult",
    "Example",
    "GridResult",
    "Hit",
    "Index",
    "Labelling",
    "ListResult",
    "Measured",
    "PoseDataset",
    "PoseResult",
    "RetrievalResult",
    "RetrievalScore",
    "SumProductResult",
    "TransformResult",
    "Tuning",
    "Vectors",
)


def _parameters(name, function):
    try:
        parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    except ValueError:  # Exceptions have no signature.
        return
    required = [each for each in parameters if each.default is each.empty and "VAR" not in each.kind.name]
    yield f"{name} needs ({', '.join(each.name for each in required)})"
    for place, each in enumerate(parameters):
        where = f"at {place}" if "POSITIONAL" in each.kind.name else "by name"
        default = f" = {each.default!r}" if isinstance(each.default, int | float | str | None) else ""
        yield f"{name} takes {each.name}{default} {where}"


def _python(name, thing):
    yield name
    if inspect.ismodule(thing):
        for member in thing.__all__:
            yield from _python(f"{name}.{member}", getattr(thing, member))
    elif inspect.isclass(thing):
        ours = [base for base in thing.__mro__ if base.__module__.startswith("slempose")]
        yield from (
            f"{name} is a {base.__name__}" for base in thing.__mro__[:-1] if base.__module__ == "builtins"
        )
        members = {member for base in ours for member in (*vars(base), *inspect.get_annotations(base))}
        if not inspect.isabstract(thing) and thing.__name__ not in RESULTS:
            yield from _parameters(name, thing)
        for member in members:
            if not member.startswith("_"):
                yield f"{name}.{member}"
                if inspect.isroutine(method := getattr(thing, member, None)):
                    yield from _parameters(f"{name}.{member}", method)
    elif callable(thing):
        yield from _parameters(name, thing)


def _model(name):
    yield f"model {name}"
    for member, method in vars(method_class(name)).items():
        if inspect.isfunction(method) and not member.startswith("_"):
            yield from _python(f"model {name}.{member}", method)


def _command(name, command):
    yield name
    context = click.Context(command)
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            yield from (f"{name} {flag}" for flag in parameter.opts + parameter.secondary_opts)
            if isinstance(parameter.type, click.Choice):
                yield from (f"{name} {parameter.opts[0]} {choice}" for choice in parameter.type.choices)
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from _command(f"{name} {child}", command.get_command(context, child))


def facts():
    models = (fact for name in sp.bundled_models() for fact in _model(name))
    return {*_python("sp", sp), *models, *_command("slempose", _root)}


def recorded():
    return set(RECORD.read_text().splitlines())


if __name__ == "__main__":
    RECORD.touch()
    RECORD.write_text("".join(f"{line}\n" for line in sorted(facts() | recorded())))
