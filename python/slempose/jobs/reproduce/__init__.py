"""The papers' tables, measured again with our methods."""

import errno
import os
from collections.abc import Callable
from dataclasses import replace

from slempose.errors import InputError
from slempose.io.atomic import PathLike
from slempose.io.outputs import is_stream
from slempose.jobs.job import Job
from slempose.jobs.reproduce import cps, decoders, llps, retrieval, stills
from slempose.jobs.reproduce.plot import plot_table
from slempose.jobs.reproduce.table import PaperTable, ReproduceSettings

TABLES: dict[str, Callable[[ReproduceSettings], PaperTable]] = {
    "flic": stills.flic,
    "buffy": stills.buffy,
    "pascal": stills.pascal,
    "cascade": cps.cascade,
    "cps-cues": cps.cues,
    "llps-modes": llps.modes,
    "decoders": decoders.decoders,
    "retrieval": retrieval.methods,
    "pyramids": retrieval.pyramids,
    "pool-size": retrieval.pool_size,
    "distractors": retrieval.distractors,
}
"""The first line of each function's docstring is its line in the command's help."""


def reproduce(name: str, settings: ReproduceSettings, *, plot: PathLike | None = None) -> PaperTable:
    """Run the experiment behind one of `TABLES`, and draw its result to the PNG file `plot`."""
    if name not in TABLES:
        raise InputError(f"there is no table {name!r}; choose from {', '.join(TABLES)}")
    if not settings.data.is_dir():
        raise OSError(errno.ENOENT, "there is no such folder of data sets", os.fspath(settings.data))
    if plot and not os.fspath(plot).lower().endswith(".png") and not is_stream(plot):
        raise InputError(f"cannot write {plot}: its name must end in .png")
    with Job() as job:
        plot = job.output(plot)
        table = TABLES[name](settings)
        if settings.every > 1:
            table = replace(table, title=f"{table.title}; a subset, one example in {settings.every}")
        if plot:
            plot_table(table, plot)
    return table
