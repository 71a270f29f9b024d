from pathlib import Path
from typing import Any

import click

from slempose.cli.shared import PATH, echo, threads_option
from slempose.jobs.fit import fit_to_file
from slempose.retrieval.solvers.kernel import KERNELS

_POSITIVE = click.FloatRange(0, min_open=True)


@click.command("fit")
@click.argument("descriptor")
@click.argument("folder", type=PATH)
@click.option("--out", required=True, type=PATH, metavar="FILE", help="Where to save the descriptor.")
@click.option(
    "--kernel",
    type=click.Choice([*KERNELS, "none"]),
    help="Of the SLEM.  [default: linear; for histograms, intersection]",
)
@click.option(
    "--rank",
    type=click.IntRange(1),
    metavar="N",
    help="Of the SLEM.  [default: as the descriptor's own, or full]",
)
@click.option("--ridge", type=_POSITIVE, metavar="X", help="Of the SLEM.  [default: auto]")
@click.option("--gamma", type=_POSITIVE, metavar="X", help="Of the kernel.  [default: auto]")
@click.option("--tune-on", type=PATH, metavar="DATASET", help="Choose ridge and gamma on labelled groups.")
@click.option("--tune-on-copies", type=PATH, metavar="FOLDER", help="Or on altered copies of these pictures.")
@click.option("--keep-codebook", is_flag=True, help="Fit only the SLEM.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Seed of all random choices.")
@threads_option
def command(descriptor: str, folder: Path, out: Path, **options: Any) -> None:
    """Learn a descriptor's codebook and its pool of negatives from a folder of pictures.

    Give the saved file to `slempose index --descriptor`.
    """
    if bool(options["tune_on"]) + bool(options["tune_on_copies"]) + (options["kernel"] == "none") > 1:
        raise click.UsageError("give only one of --tune-on, --tune-on-copies and --kernel none")
    if tuning := fit_to_file(descriptor, folder, out, **options):
        echo(
            f"ridge {tuning.slem.ridge_:.3g}: mAP {100 * tuning.map:.1f}% by cross-validation, "
            f"and {100 * tuning.base_map:.1f}% without SLEM"
        )
    echo(f"saved {click.format_filename(out)} ({out.stat().st_size / 1e6:.1f} MB)")
