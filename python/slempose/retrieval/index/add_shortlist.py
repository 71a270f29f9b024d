"""Adding a short list: its length is measured on the collection itself, against the exact scan."""

import warnings
from dataclasses import replace

import numpy as np

from slempose.errors import InputError, SlemposeWarning
from slempose.retrieval.index.encoder import SAMPLE_ROWS
from slempose.retrieval.index.ranking import scan
from slempose.retrieval.index.shortlist import CENTROIDS, TUNED_HITS, Quantiser
from slempose.retrieval.index.snapshot import Snapshot
from slempose.retrieval.index.writer import Writer
from slempose.retrieval.rows import Rows, blocks, spread_sample
from slempose.runtime import map_parallel, progress

_TRIAL_QUERIES = 128
_LENGTHS = [round(100 * 2 ** (step / 2)) for step in range(15)]
# Above the 95% that is promised, because it is estimated from a sample.
_RECALL_SOUGHT = 0.975


def add_shortlist(writer: Writer) -> float:
    """Returns the share of the trial queries' exact hits that the short list holds."""
    snapshot = writer.latest()
    if len(snapshot) < CENTROIDS:
        raise InputError(f"a short list needs at least {CENTROIDS} entries, not {len(snapshot)}")
    vectors = snapshot.columns["vectors"]
    sample = vectors[spread_sample(np.flatnonzero(snapshot.live), SAMPLE_ROWS)].astype(np.float32)
    quantiser = Quantiser.learn(sample, whiten=writer.encoder.has_kernel)
    parts = progress(map_parallel(quantiser.encode, blocks(vectors, np.float32)), "compressing")
    codes = writer.stage_column("codes", iter(parts)).map(writer.folder, len(vectors))
    length, recall = _measure_length(snapshot, quantiser, codes)
    writer.stage_encoder(replace(writer.encoder, quantiser=replace(quantiser, length=length)))
    writer.commit()
    if recall < 0.95:
        message = f"the short list holds only {recall:.0%} of these vectors' best hits: prefer exact searches"
        warnings.warn(message, SlemposeWarning, stacklevel=3)
    return recall


def _measure_length(snapshot: Snapshot, quantiser: Quantiser, codes: Rows) -> tuple[int, float]:
    asked = spread_sample(np.flatnonzero(snapshot.live), _TRIAL_QUERIES)
    probes = snapshot.encoder.stored_probes(snapshot.columns["vectors"][asked])
    exact = scan(snapshot.columns, snapshot.live, probes, TUNED_HITS + 1)[0]
    longest = replace(quantiser, length=_LENGTHS[-1])
    listed = longest.candidates(codes, snapshot.live, {}, probes.vectors, TUNED_HITS)
    places = [
        np.flatnonzero(np.isin(candidates, hits[hits != own][:TUNED_HITS]))
        for own, hits, candidates in zip(asked, exact, listed, strict=True)
    ]
    recalls = (np.concatenate(places)[:, None] < _LENGTHS).sum(axis=0) / (len(asked) * TUNED_HITS)
    chosen = np.argmax(recalls >= min(_RECALL_SOUGHT, recalls[-1]))
    return _LENGTHS[chosen], float(recalls[chosen])
