"""Options that `pose` and `track` share."""

import click

from slempose.cli.shared import BoxType
from slempose.export import EXPORTERS
from slempose.pose.boxes import BOX_KINDS
from slempose.pose.registry import DEFAULT_MODEL
from slempose.pose.tracking import MAX_SMOOTH

model_option = click.option(
    "--model", metavar="NAME|FILE", help=f"A bundled model or a saved one.  [default: {DEFAULT_MODEL}]"
)
locator_option = click.option(
    "--locator", metavar="NAME|FILE", help="Find the subjects as this other model does."
)
box_option = click.option(
    "--box",
    "boxes",
    type=BoxType(),
    multiple=True,
    help="A subject's box, in place of the locator. Repeatable.",
)
box_kind_option = click.option(
    "--box-kind",
    type=click.Choice(BOX_KINDS),
    help="What the boxes enclose.  [default: the model's own kind]",
)
format_option = click.option(
    "--format", "file_format", type=click.Choice(EXPORTERS), help="Of --out.  [default: by its extension]"
)
smooth_option = click.option(
    "--smooth",
    type=click.IntRange(0, MAX_SMOOTH),
    default=0,
    help="Steady video over so many frames each way.",
)
