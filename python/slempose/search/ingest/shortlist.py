"""Adding a short list. How far a search must look is measured with trial queries, against the exact scan."""

import warnings
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slempose.errors import InputError, SlemposeWarning
from slempose.retrieval.rows import Rows, blocks, check_rows, spread_sample
from slempose.runtime import map_parallel, progress
from slempose.search.store.encoder import SAMPLE_ROWS, Probes
from slempose.search.store.ranking import scan
from slempose.search.store.shortlist import CENTROIDS, MOST_CELLS, TUNED_HITS, Quantiser
from slempose.search.store.snapshot import Snapshot
from slempose.search.store.writer import Writer

_ROWS_PER_CELL, _SAMPLE_ROWS_PER_CELL = 512, 16
_SAMPLE_VALUES = 1 << 23
_TRIAL_QUERIES = 256
_LENGTHS = [round(100 * 2 ** (step / 4)) for step in range(29)]
# Above the 95% that is wanted, because they are estimated from a sample.
_SHARE_IN_VISITED_CELLS, _SHARE_LISTED = 0.99, 0.97


def add_shortlist(writer: Writer, queries: ArrayLike | None) -> float:
    """Returns the share of the trial queries' exact hits that the short list holds."""
    snapshot = writer.latest()
    if len(snapshot) < CENTROIDS:
        raise InputError(f"a short list needs at least {CENTROIDS} entries, not {len(snapshot)}")
    probes, hits = _trial(snapshot, queries)
    quantiser, vectors = _learn(snapshot), snapshot.columns["vectors"]
    parts = progress(map_parallel(quantiser.encode, blocks(vectors, np.float32)), "compressing")
    codes = writer.stage_column("codes", iter(parts)).map(writer.folder, len(vectors))
    quantiser, recall = _calibrate(quantiser, codes, snapshot.live, probes, hits)
    writer.stage_encoder(replace(writer.encoder, quantiser=quantiser))
    writer.commit()
    if recall < 0.95:
        message = f"the short list holds only {recall:.0%} of these vectors' best hits: prefer exact searches"
        warnings.warn(message, SlemposeWarning, stacklevel=3)
    return recall


def _learn(snapshot: Snapshot) -> Quantiser:
    vectors = snapshot.columns["vectors"]
    count = min(MOST_CELLS * _SAMPLE_ROWS_PER_CELL, max(SAMPLE_ROWS, _SAMPLE_VALUES // vectors.shape[1]))
    sample = vectors[spread_sample(np.flatnonzero(snapshot.live), count)].astype(np.float32)
    cells = max(1, min(len(snapshot) // _ROWS_PER_CELL, len(sample) // _SAMPLE_ROWS_PER_CELL))
    return Quantiser.learn(sample, cells, whiten=snapshot.encoder.has_kernel)


def _trial(snapshot: Snapshot, queries: ArrayLike | None) -> tuple[Probes, NDArray[np.int64]]:
    """Queries, and the rows of their exact hits. By default they are entries, which do not hit themselves."""
    encoder, own = snapshot.encoder, queries is None
    if queries is None:
        asked = spread_sample(np.flatnonzero(snapshot.live), _TRIAL_QUERIES)
        probes = encoder.stored_probes(snapshot.columns["vectors"][asked])
    elif len(rows := check_rows(queries, "queries", encoder.input_width)):
        probes = encoder.probes(spread_sample(rows, _TRIAL_QUERIES))
    else:
        raise InputError("queries has no rows")
    return probes, scan(snapshot.columns, snapshot.live, probes, TUNED_HITS + own)[0][:, own:]


def _calibrate(
    quantiser: Quantiser, codes: Rows, live: NDArray[np.uint8], probes: Probes, hits: NDArray[np.int64]
) -> tuple[Quantiser, float]:
    closeness = quantiser.proxies(probes.vectors) @ quantiser.cells.T
    of_hits = np.take_along_axis(closeness, quantiser.cells_of(codes)[hits], 1)
    visits_needed = (closeness[:, None] >= of_hits[..., None]).sum(axis=2)
    visits = int(np.quantile(visits_needed, _SHARE_IN_VISITED_CELLS, method="higher"))
    longest = replace(quantiser, visits=visits, length=_LENGTHS[-1])
    listed = longest.candidates(codes, live, {}, probes.vectors, TUNED_HITS)
    places = [np.flatnonzero(np.isin(rows, wanted)) for rows, wanted in zip(listed, hits, strict=True)]
    recalls = (np.concatenate(places)[:, None] < _LENGTHS).sum(axis=0) / hits.size
    chosen = np.argmax(recalls >= min(_SHARE_LISTED, recalls[-1]))
    return replace(longest, length=_LENGTHS[chosen]), float(recalls[chosen])
