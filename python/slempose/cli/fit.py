from pathlib import Path

import click

from slempose.cli._shared import PATH, threads_option
from slempose.datasets.retrieval import read_retrieval_dataset
from slempose.errors import InputError
from slempose.evaluation.retrieval import altered_copies, tune_slem
from slempose.retrieval.descriptors import fit_descriptor, load_descriptor
from slempose.retrieval.slem import Slem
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
def command(
    descriptor: str,
    folder: Path,
    out: Path,
    kernel: str | None,
    rank: int | None,
    ridge: float | None,
    gamma: float | None,
    tune_on: Path | None,
    tune_on_copies: Path | None,
    keep_codebook: bool,
    seed: int,
) -> None:
    """Learn a descriptor's codebook and its pool of negatives from a folder of pictures.

    Give the saved file to `slempose index --descriptor`.
    """
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"cannot save {out}: name a file in a folder that exists")
    chosen = load_descriptor(descriptor)
    kernel = kernel or chosen.default_kernel
    if rank is None and (own := chosen.default_slem()) and own.kernel == kernel:
        rank = own.rank
    slem = Slem(kernel=kernel, rank=rank, ridge=ridge or "auto", gamma=gamma or "auto", seed=seed)
    if (tune_on is not None) + (tune_on_copies is not None) + (kernel == "none") > 1:
        raise click.UsageError("give only one of --tune-on, --tune-on-copies and --kernel none")
    validation = altered_copies(tune_on_copies, seed=seed) if tune_on_copies else None
    validation = read_retrieval_dataset(tune_on) if tune_on else validation
    untuned = None if validation or kernel == "none" else slem
    fitted = fit_descriptor(chosen, folder, slem=untuned, keep_codebook=keep_codebook, seed=seed)
    if validation:
        tuning = tune_slem(slem, folder, validation, descriptor=fitted)
        fitted = fitted.with_slem(tuning.slem)
        click.echo(
            f"ridge {tuning.slem.ridge_:.3g}: mAP {100 * tuning.map:.1f}% by cross-validation, "
            f"and {100 * tuning.base_map:.1f}% without SLEM"
        )
    fitted.save(out)
    click.echo(f"saved {click.format_filename(out)} ({out.stat().st_size / 1e6:.1f} MB)")
