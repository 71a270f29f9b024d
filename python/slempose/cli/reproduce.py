import textwrap
from pathlib import Path

import click

from slempose.cli.shared import PATH, echo, json_option, print_json, print_table, threads_option
from slempose.jobs.reproduce import TABLES, reproduce
from slempose.jobs.reproduce.table import ReproduceSettings

_WIDTH = 100
_LISTING = "\n".join(f"  {name:12} {(run.__doc__ or ' ').splitlines()[0]}" for name, run in TABLES.items())


@click.command("reproduce", epilog=f"\b\nTables:\n{_LISTING}")
@click.argument("name", type=click.Choice(list(TABLES), case_sensitive=False), metavar="TABLE")
@click.option("--data", type=PATH, required=True, metavar="DIR", help="The folder that holds the data sets.")
@click.option("--plot", type=PATH, metavar="FILE", help="Where to draw the table.  [default: TABLE.png]")
@click.option("--every", type=click.IntRange(1), default=1, metavar="N", help="Use one example in N.")
@click.option("--cache", type=PATH, metavar="DIR", help="Keep slow steps here, and resume from them.")
@click.option("--skip-training", is_flag=True, help="Leave out the rows that must first be trained.")
@json_option
@threads_option
def command(
    name: str,
    data: Path,
    plot: Path | None,
    every: int,
    cache: Path | None,
    skip_training: bool,
    as_json: bool,
) -> None:
    """Measure one of the papers' tables, and show ours beside theirs."""
    plot = plot or Path(f"{name}.png")
    table = reproduce(
        name, ReproduceSettings(data=data, every=every, cache=cache, train=not skip_training), plot=plot
    )
    if as_json:
        print_json({"table": name, **table.to_dict(), "plot": str(plot)})
        return
    echo(f"{table.title}\n")
    print_table(*table.as_text())
    echo(textwrap.fill(f"± is half the 95% interval. Published: {table.source}.", _WIDTH))
    echo("\nWhat differs:")
    for sentence in table.differences:
        echo(textwrap.fill(sentence, _WIDTH, initial_indent="- ", subsequent_indent="  "))
    echo(f"\nThe plot is in {plot}")
