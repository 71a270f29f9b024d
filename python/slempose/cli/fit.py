from pathlib import Path

import click

from slempose.cli._shared import PATH, threads_option
from slempose.errors import InputError
from slempose.retrieval.descriptors import fit_descriptor
from slempose.retrieval.slem import Slem
from slempose.retrieval.solvers.kernel import KERNELS

_POSITIVE = click.FloatRange(0, min_open=True)


@click.command("fit")
@click.argument("descriptor")
@click.argument("folder", type=PATH)
@click.option("--out", required=True, type=PATH, metavar="FILE", help="Where to save the descriptor.")
@click.option("--kernel", type=click.Choice([*KERNELS, "none"]), default="linear", help="Of the SLEM.")
@click.option("--rank", type=click.IntRange(1), metavar="N", help="Of the SLEM.  [default: full]")
@click.option("--ridge", type=_POSITIVE, metavar="X", help="Of the SLEM.  [default: auto]")
@click.option("--gamma", type=_POSITIVE, metavar="X", help="Of the kernel.  [default: auto]")
@click.option("--keep-codebook", is_flag=True, help="Fit only the SLEM.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Seed of all random choices.")
@threads_option
def command(
    descriptor: str,
    folder: Path,
    out: Path,
    kernel: str,
    rank: int | None,
    ridge: float | None,
    gamma: float | None,
    keep_codebook: bool,
    seed: int,
) -> None:
    """Learn a descriptor's codebook and its pool of negatives from a folder of pictures.

    Give the saved file to `slempose index --descriptor`.
    """
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"cannot save {out}: name a file in a folder that exists")
    slem = Slem(kernel=kernel, rank=rank, ridge=ridge or "auto", gamma=gamma or "auto", seed=seed)
    fit_descriptor(
        descriptor, folder, slem=None if kernel == "none" else slem, keep_codebook=keep_codebook, seed=seed
    ).save(out)
    click.echo(f"saved {click.format_filename(out)}")
