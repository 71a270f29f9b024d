"""Learning a descriptor's codebook and its SLEM from a folder of pictures, into a file."""

from pathlib import Path

from slempose.datasets.retrieval import read_retrieval_dataset
from slempose.evaluation.retrieval import Tuning, altered_copies, tune_slem
from slempose.io.archive import refuse_unless_archive
from slempose.io.folders import walk_files
from slempose.io.kinds import IMAGE_SUFFIXES
from slempose.jobs.job import Job
from slempose.retrieval.descriptors import fit_descriptor, load_descriptor
from slempose.retrieval.slem import Slem


def fit_to_file(
    descriptor: str,
    folder: Path,
    out: Path,
    *,
    kernel: str | None = None,
    rank: int | None = None,
    ridge: float | None = None,
    gamma: float | None = None,
    tune_on: Path | None = None,
    tune_on_copies: Path | None = None,
    keep_codebook: bool = False,
    seed: int = 0,
) -> Tuning | None:
    """The kernel "none" saves no SLEM. Returns what tuning found, if it was asked for."""
    with Job(inputs=[descriptor, tune_on]) as job:
        job.output(out, inputs=walk_files(folder, IMAGE_SUFFIXES, lambda _: None))
        refuse_unless_archive(out)
        chosen = load_descriptor(descriptor)
        kernel = kernel or chosen.default_kernel
        if rank is None and (own := chosen.default_slem()) and own.kernel == kernel:
            rank = own.rank
        slem = Slem(kernel=kernel, rank=rank, ridge=ridge or "auto", gamma=gamma or "auto", seed=seed)
        validation = altered_copies(tune_on_copies, seed=seed) if tune_on_copies else None
        validation = read_retrieval_dataset(tune_on) if tune_on else validation
        untuned = None if validation or kernel == "none" else slem
        fitted = fit_descriptor(chosen, folder, slem=untuned, keep_codebook=keep_codebook, seed=seed)
        tuning = tune_slem(slem, folder, validation, descriptor=fitted) if validation else None
        (fitted.with_slem(tuning.slem) if tuning else fitted).save(out)
    return tuning
