"""The experiments of the SLEM paper, on Holidays and Oxford with a folder of negatives."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from slempose.datasets.retrieval import RetrievalDataset, read_retrieval_dataset
from slempose.errors import InputError
from slempose.evaluation.pose.intervals import Measured, bootstrap
from slempose.evaluation.retrieval.grid import cross_tuned
from slempose.evaluation.retrieval.inputs import Inputs
from slempose.evaluation.retrieval.methods import TITLES, encoder_for, without_pool
from slempose.evaluation.retrieval.metrics import Similarity, average_precisions, precisions_by
from slempose.evaluation.retrieval.trial import encoding_seconds
from slempose.io.images import find_images
from slempose.jobs.reproduce.table import Figure, PaperRow, PaperTable, ReproduceSettings
from slempose.retrieval.baselines import ExemplarSvm
from slempose.retrieval.descriptors import load_descriptor
from slempose.retrieval.rows import Rows, spread_rows, spread_sample
from slempose.retrieval.slem import Slem

Published = Mapping[str, Sequence[float]]

_SOURCE = "Rezende, Zepeda, Ponce and Pérez, CVPR 2017"
_DATASETS = {"holidays": "Holidays", "oxford": "Oxford"}

# Descriptor: its heading, and the most negatives that it is given.
_VECTORS = {"vlad": ("VLAD", 6000), "spoc": ("SPoC", 3000), "fc": ("FC", 3000)}
_HISTOGRAMS = {"pyramid": ("RootSIFT", 3000), "channel-pyramid": ("CNN words", 1500)}
_CURVE_DESCRIPTOR = "fc"
_POOL_DIVISORS = (32, 16, 8, 4, 2, 1)

# Holidays' figures for each descriptor, then Oxford's.
_METHODS: Published = {
    "base": (72.7, 73.1, 68.2, 46.3, 54.4, 40.6),
    "whitening": (69.4, 77.5, 69.2, 50.9, 63.7, 45.0),
    "svm": (77.5, 79.9, 71.8, 57.5, 62.1, 44.6),
    "linear": (78.0, 78.3, 72.1, 59.3, 64.1, 45.5),
    "gaussian": (78.1, 81.4, 72.9, 59.0, 64.9, 46.1),
    "poly": (78.1, 82.0, 72.9, 59.3, 64.8, 46.0),
}
_PYRAMIDS: Published = {
    "bow": (37.4, 49.8, 31.1, 32.4),
    "pyramid": (),
    "intersection": (66.9, 70.2, 42.4, 45.0),
}

_NETWORKS = (
    "SPoC and the CNN words come from ResNet-18, and FC from MobileNetV3's fully connected layer, at "
    "320 x 240 pixels. The paper has VGG-19 at 586 x 586, and AlexNet."
)
_AUTOMATIC = "The descriptor is FC, from MobileNetV3, and all parameters are the automatic ones."


def methods(settings: ReproduceSettings) -> PaperTable:
    """Three descriptors by six ways to compare them, on Holidays and Oxford."""
    return _comparison(settings, "Descriptors by methods: mAP, %", _VECTORS, _METHODS, [])


def pyramids(settings: ReproduceSettings) -> PaperTable:
    """Bags of words beside SLEM on spatial pyramids."""
    words = (
        "Our bag of CNN words adds up every activation, which is nearly SPoC, and leaves a pyramid little to "
        "gain. The published one scores 23 points below the published SPoC."
    )
    return _comparison(settings, "Spatial pyramids: mAP, %", _HISTOGRAMS, _PYRAMIDS, [words])


def pool_size(settings: ReproduceSettings) -> PaperTable:
    """Accuracy and time against the number of negatives, beside the exemplar SVM."""
    data = _Described(settings, _CURVE_DESCRIPTOR, ["holidays"])
    test, pool = data.labelled("holidays"), data.negatives(_VECTORS[_CURVE_DESCRIPTOR][1])
    names = _affordable(settings, ["svm", "linear", "gaussian", "poly"])
    sizes, rows = sorted({max(len(pool) // divisor, 2) for divisor in _POOL_DIVISORS}), []
    for size in sizes:
        fitted = [encoder.fit(spread_sample(pool, size)) for name in names if (encoder := encoder_for(name))]
        accuracy = [_percent(precisions_by(encoder.similarity, test)) for encoder in fitted]
        times = [1000 * encoding_seconds(encoder, test.vectors()[1]) for encoder in fitted]
        rows.append(PaperRow(f"{size:,} negatives", [*accuracy, *times]))
    return PaperTable(
        title="Holidays by the size of the pool: mAP in %, and CPU time to encode a picture in ms",
        source=f"{_SOURCE}, which has only plots",
        columns=[f"{TITLES[name]}, {unit}" for unit in ("mAP", "ms") for name in names],
        rows=rows,
        differences=[
            _size_of("holidays", test),
            _AUTOMATIC,
            "In the paper, linear SLEM encodes about 100 times faster than the exemplar SVM.",
        ],
        x=sizes,
        x_label="negatives",
    )


def distractors(settings: ReproduceSettings) -> PaperTable:
    """Accuracy on Holidays against the number of real distractors."""
    data, random = _Described(settings, _CURVE_DESCRIPTOR), np.random.default_rng(0)
    test = data.labelled("holidays")
    pool, others = np.array_split(random.permutation(data.negatives(_VECTORS[_CURVE_DESCRIPTOR][1])), 2)
    unrelated = random.permutation(np.vstack([others, data.labelled("oxford").vectors()[1]]))
    counts = [count for count in (0, 100, 300, 1000, 3000) if count < len(unrelated)] + [len(unrelated)]
    names = _affordable(settings, ["base", "svm2", "linear", "poly"])
    queries, database = test.vectors()
    scores = [data.similarity(name, pool)(queries, np.vstack([database, unrelated])) for name in names]

    def among(count: int) -> PaperRow:
        kept = (each[:, : len(database) + count] for each in scores)
        figures = [_percent(average_precisions(each, test.positives, test.ignored)) for each in kept]
        return PaperRow(f"{count:,} distractors", figures)

    return PaperTable(
        title="Holidays among distractors: mAP, %",
        source=f"{_SOURCE}, which has only plots",
        columns=[TITLES[name] for name in names],
        rows=[*map(among, counts)],
        differences=[
            _size_of("holidays", test),
            _AUTOMATIC,
            f"The pool has {len(pool):,} negatives. The distractors are other pictures from their folder, "
            "and Oxford's. The paper has up to a million, and with VLAD its SLEM stays about 2 points above "
            "the exemplar SVM of order 2.",
        ],
        x=counts,
        x_label="distractors",
    )


class _Described:
    """One descriptor's vectors of the folders under `settings.data`."""

    def __init__(
        self, settings: ReproduceSettings, descriptor: str, datasets: Iterable[str] = _DATASETS
    ) -> None:
        if missing := [name for name in (*datasets, "negatives") if not (settings.data / name).is_dir()]:
            raise InputError(f"{settings.data} has no folder {missing[0]}")
        self._settings = settings
        self._descriptor = load_descriptor(descriptor)
        self._inputs = Inputs([self._descriptor], settings.cache or True)

    def labelled(self, name: str) -> RetrievalDataset:
        whole, every = read_retrieval_dataset(self._settings.data / name), self._settings.every
        kept = whole.thinned(-(-len(whole.queries) // every), -(-len(whole.database) // every))
        return self._inputs.labelled(kept)[0]

    def negatives(self, most: int) -> Rows:
        pictures = find_images(self._settings.data / "negatives")
        count = max(min(most, len(pictures)) // self._settings.every, 4)
        return self._inputs.pools([pictures[row] for row in spread_rows(len(pictures), count)])[0]

    def similarity(self, method: str, pool: Rows) -> Similarity:
        encoder = encoder_for(method)
        return encoder.fit(pool).similarity if encoder else without_pool(method, self._descriptor)

    def figures(self, method: str, pool: Rows, tests: Sequence[RetrievalDataset]) -> list[Measured]:
        if isinstance(encoder := encoder_for(method), Slem | ExemplarSvm):
            return [*map(_percent, cross_tuned(encoder, pool, tests))]
        similarity = self.similarity(method, pool)
        return [_percent(precisions_by(similarity, test)) for test in tests]


def _comparison(
    settings: ReproduceSettings,
    title: str,
    descriptors: Mapping[str, tuple[str, int]],
    published: Published,
    differences: Sequence[str],
) -> PaperTable:
    by_method: dict[str, list[Sequence[Figure]]] = {name: [] for name in _affordable(settings, [*published])}
    pools = []
    for descriptor, (heading, most) in descriptors.items():
        data = _Described(settings, descriptor)
        tests, pool = [*map(data.labelled, _DATASETS)], data.negatives(most)
        pools.append(f"{len(pool):,} for {heading}")
        for method, figures in by_method.items():
            figures.append(data.figures(method, pool, tests))
    return PaperTable(
        title=title,
        source=_SOURCE,
        columns=[f"{name}, {heading}" for name in _DATASETS.values() for heading, _ in descriptors.values()],
        rows=[
            PaperRow(TITLES[method], [pair[side] for side in (0, 1) for pair in figures], published[method])
            for method, figures in by_method.items()
        ],
        differences=[
            *map(_size_of, _DATASETS, tests),
            f"Our negatives are {', '.join(pools)}. The paper has 6,000 to 15,000.",
            _NETWORKS,
            "The ridge and gamma for each data set are those that do best on the other.",
            *differences,
        ],
    )


def _affordable(settings: ReproduceSettings, methods: Sequence[str]) -> list[str]:
    """An exemplar SVM is trained for every picture, which takes most of a table's time."""
    return [name for name in methods if settings.train or not name.startswith("svm")]


def _size_of(name: str, dataset: RetrievalDataset) -> str:
    whole = {"holidays": "500 among 1,491", "oxford": "55 among 5,062"}[name]
    return (
        f"{_DATASETS[name]} has {len(dataset.queries):,} queries among {len(dataset.database):,} pictures "
        f"here, and {whole} in the paper."
    )


def _percent(precisions: NDArray[np.float64]) -> Measured:
    return bootstrap(100 * precisions[:, None], np.arange(len(precisions)))
