"""The accuracy that the manual gives for the default descriptor and for the automatic settings."""

import pytest

import slempose as sp
from bench.retrieval import METHODS, published_vectors


@pytest.mark.parametrize(("name", "documented"), [("holidays", 80.3), ("oxford", 41.5)])
def test_vlad_with_its_bundled_slem(data, expect, name, documented):
    (score,) = sp.evaluate_retrieval(data / name, methods="stored").scores
    expect(name, 100 * score.map, "mAP", near=documented)


def test_automatic_settings_on_published_vectors(data, expect):
    found = published_vectors()[1 : 1 + len(METHODS)]
    for method, figure, documented in zip(METHODS, found, (75.2, 75.9, 75.7, 76.4), strict=True):
        expect(method, float(figure), "mAP", near=documented, within=0.2)
