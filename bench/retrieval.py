"""Retrieval accuracy on the Holidays and Oxford subsets, with parameters chosen on the other of the two.

Vectors are cached as usual, and scores under the hash of the vectors. `slempose eval retrieval --tune-on`
gives the same figures for one data set; here both share each decomposition of the pool.
"""

import functools
import hashlib
import json

import click
import numpy as np
from slempose.evaluation.retrieval.search import SlemSearch, svm_curves

import slempose as sp
from bench.harness import cache_folder, data_folder
from slempose.cli._shared import print_table
from slempose.evaluation.retrieval.comparison import PAPER_DESCRIPTORS
from slempose.evaluation.retrieval.inputs import Inputs
from slempose.evaluation.retrieval.methods import TITLES, choose_methods, encoder_for
from slempose.evaluation.retrieval.metrics import precisions_by
from slempose.evaluation.retrieval.trial import Trial
from slempose.io.images import find_images
from slempose.retrieval.rows import spread_rows
from slempose.retrieval.solvers.kernel import Kernel
from slempose.runtime import show_progress

DATASETS = ("holidays", "oxford")
_NEGATIVES = {"vlad": 6000, "spoc": 3000, "fc": 3000, "pyramid": 3000, "channel-pyramid": 1500}
_OTHER_NEGATIVES = 500
_BUNDLED = ("vlad", "bow", "pyramid")


def cross_tuned(method, pool, sets, rank):
    """For each data set, its mAP at the other's choice of parameters, and at "auto"."""
    encoder = encoder_for(method, rank)
    if isinstance(encoder, sp.ExemplarSvm):
        curves, gammas, auto = svm_curves(encoder, pool, sets), [None, None], None

        def curve(i, _gamma):
            return curves[i]
    else:
        search = SlemSearch(encoder, pool)
        gammas = [search.choose_gamma(each) for each in sets]
        auto = gammas[0] and Kernel.for_pool(method, "auto", pool).gamma
        curve = functools.cache(lambda i, gamma: search.curve(sets[i], gamma))
    for test, other in ((0, 1), (1, 0)):
        chosen, default = curve(other, gammas[other]), curve(test, auto)
        by_ridge = curve(test, gammas[other]).precisions.mean(axis=1)
        yield {
            "map": by_ridge[chosen.best()],
            "auto": default.precisions[np.abs(default.ridges - default.auto).argmin()].mean(),
            "by_ridge": dict(zip(chosen.ridges.tolist(), by_ridge.tolist(), strict=True)),
            **chosen.parameters,
        }


def scores_of(method, descriptor, pool, sets, rank):
    if method == "joined":
        return [
            {"map": Trial("", descriptor, each, pool, join_collection=True).score("linear").map}
            for each in sets
        ]
    if isinstance(encoder := encoder_for(method), sp.Slem | sp.ExemplarSvm):
        return list(cross_tuned(method, pool, sets, rank))
    if encoder is not None:
        encoder.fit(pool)
        return [{"map": precisions_by(encoder.similarity, each).mean()} for each in sets]
    return [{"map": Trial("", descriptor, each).score(method).map} for each in sets]


def cells(score):
    chosen = ", ".join(f"{key} {score[key]:.2g}" for key in ("ridge", "gamma") if key in score)
    return [*(f"{100 * score[key]:.1f}" if key in score else "" for key in ("map", "auto")), chosen]


@click.command(help=__doc__)
@click.option("--descriptor", "names", multiple=True, default=PAPER_DESCRIPTORS)
@click.option("--method", "methods", multiple=True, type=click.Choice(list(TITLES)))
@click.option("--joined", is_flag=True, help="Also a linear SLEM whose pool the collection joins, at 'auto'.")
@click.option("--negatives", type=int, help="How many, evenly spaced.  [default: as in the docs]")
@click.option("--rank", type=int, help="Of each SLEM.  [default: full]")
@click.option(
    "--precision", default="bfloat16", help="Of networks; float32 is faster on CPUs without bfloat16."
)
@click.option("--fresh", is_flag=True, help="Score again, as is needed after a change to the code.")
def main(names, methods, joined, negatives, rank, precision, fresh):
    show_progress(True)
    labelled = [sp.read_retrieval_dataset(data_folder() / name) for name in DATASETS]
    pictures = find_images(data_folder() / "negatives")
    for name in names:
        parts = [
            part if part.split(",")[0] in _BUNDLED else f"{part},precision={precision}"
            for part in name.split("+")
        ]
        descriptor = sp.load_descriptor("+".join(parts))
        inputs, count = Inputs([descriptor]), negatives or _NEGATIVES.get(name, _OTHER_NEGATIVES)
        sets = [inputs.labelled(each)[0] for each in labelled]
        (pool,) = inputs.pools([pictures[row] for row in spread_rows(len(pictures), count)])
        digest = hashlib.sha256(b"".join(rows.tobytes() for rows in (pool, *(s.database for s in sets))))
        rows = []
        for method in choose_methods(methods, descriptor, has_pool=True) + ["joined"] * joined:
            path = cache_folder() / f"retrieval-{digest.hexdigest()[:16]}-{method}-{rank or 'full'}.json"
            if fresh or method == "stored" or not path.exists():
                path.write_text(json.dumps(scores_of(method, descriptor, pool, sets, rank)))
            rows.append(
                [
                    TITLES.get(method, "linear SLEM, collection joined"),
                    *(cell for each in json.loads(path.read_text()) for cell in cells(each)),
                ]
            )
        click.echo(f"\n{name}, {len(pool)} negatives: mAP, %")
        print_table(
            ["method", *(title for each in sets for title in (each.name, "auto", "parameters"))], rows
        )


if __name__ == "__main__":
    main()
