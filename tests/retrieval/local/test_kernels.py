import numpy as np
import pytest

from slempose._core import local_matching as native
from slempose.retrieval.local import FEATURES_BYTES, StoredFeatures, asmk_scores, invert
from tests.reference import local_matching as slow

SEEDS = range(5)


def noisy_codes(rng, originals, chosen, noise):
    return np.packbits(originals[chosen] + noise * rng.normal(size=(len(chosen), 128)) > 0, 1, "little")


@pytest.mark.parametrize("seed", SEEDS)
def test_the_inverted_file_gives_asmk(seed, instruction_set):
    rng = np.random.default_rng(seed)
    vocabulary, typical = np.uint16([0, 1, 7, 300, 4095]), rng.normal(size=(5, 128))
    pictures = []
    for count in (0, 1, 3, 9, 500):
        chosen, lengths = rng.integers(0, 5, count), rng.integers(1, 200, count) / 200
        codes = noisy_codes(rng, typical, chosen, 1.5)
        pictures.append(StoredFeatures((9, 9), np.ones((count, 4)), vocabulary[chosen], lengths, codes))
    chosen = rng.integers(0, 5, 6)
    words, residuals = vocabulary[chosen], np.float32(typical[chosen] + rng.normal(size=(6, 128)))

    scores = asmk_scores(
        invert(np.array([each.to_row() for each in pictures])), *native.aggregate(words, residuals)
    )
    stored = [
        slow.aggregate(p.words, np.rint(p.lengths * 200)[:, None] * slow.signs_of(p.signs)) for p in pictures
    ]
    expected = [slow.asmk(slow.aggregate(words, residuals), each) for each in stored]
    assert max(expected) > 0
    np.testing.assert_allclose(scores[:5], expected, rtol=1e-5)
    assert not scores[5:].any()


def test_impossible_postings_are_refused():
    block = invert(np.zeros((1, FEATURES_BYTES), np.uint8))
    block[-20_000:] = 255
    with pytest.raises(ValueError, match="outside the inverted file"):
        asmk_scores(block, np.uint16([5]), np.zeros((1, 16), np.uint8))
    with pytest.raises(ValueError, match="word is unknown"):
        invert(np.full((1, FEATURES_BYTES), 255, np.uint8))


@pytest.mark.parametrize("seed", SEEDS)
def test_matches_are_mutual_nearest_neighbours_within_a_word(seed, instruction_set):
    rng = np.random.default_rng(seed)
    words, features = np.sort(rng.integers(0, 20, 90)).astype(np.uint16), rng.integers(0, 30, 90, np.int32)
    residuals, chosen = rng.normal(0, 0.04, (90, 128)).astype(np.float32), rng.integers(0, 90, 40)
    stored = (
        words[chosen],
        rng.uniform(0.3, 0.6, 40).astype(np.float32),
        noisy_codes(rng, residuals, chosen, 0.05),
    )
    expected = slow.match_features(words, features, residuals, *stored, 0.15)
    assert 3 < len(expected) < 30
    np.testing.assert_array_equal(native.match_features(words, features, residuals, *stored, 0.15), expected)


@pytest.mark.parametrize("count", [1, 2, 10, 150])
@pytest.mark.parametrize("seed", SEEDS)
def test_an_affine_map_is_found_among_outliers(seed, count):
    rng = np.random.default_rng(seed)
    source, target = rng.uniform([0, 0, 2, 0], [400, 300, 20, 6.28], (2, count, 4)).astype(np.float32)
    scale, turn, true = rng.uniform(0.4, 2), rng.uniform(0, 6.28), rng.random(count) < 0.4
    linear = (
        scale * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) @ [[1, 0.1], [0, 1]]
    )
    moved = np.column_stack([source[:, :2] @ linear.T + 50, source[:, 2] * scale, source[:, 3] + turn])
    target[true] = (moved + rng.normal(size=(count, 4)) * [1, 1, 0.05, 0.05])[true]

    affine, inliers = native.fit_affine(source, target, 8)
    expected_affine, expected_inliers = slow.fit_affine(source, target, 8)
    np.testing.assert_array_equal(inliers, expected_inliers)
    np.testing.assert_allclose(affine, expected_affine, rtol=1e-4, atol=1e-3)
    if count == 150:
        np.testing.assert_array_equal(inliers, np.flatnonzero(true))
        np.testing.assert_allclose(affine[:, :2], linear, atol=0.01)


def test_points_on_a_line_keep_their_similarity_and_no_points_fit_nothing():
    line = np.float32([[x, 5, 3, 0] for x in range(0, 200, 10)])
    np.testing.assert_allclose(native.fit_affine(line, 2 * line, 8)[0], [[2, 0, 0], [0, 2, 0]], atol=1e-9)
    assert not len(native.fit_affine(line[:0], line[:0], 8)[1])
    with pytest.raises(ValueError, match="positive"):
        native.fit_affine(line, 0 * line, 8)


@pytest.mark.parametrize("seed", SEEDS)
def test_close_codes_are_neighbours_in_some_order(seed):
    rng = np.random.default_rng(seed)
    codes = noisy_codes(rng, rng.normal(size=(20, 128)), rng.integers(0, 20, 120), 0.5)
    groups = rng.integers(0, 3, 120, np.uint16)
    expected = slow.close_codes(groups, codes, 26)
    assert len(expected) > 10
    np.testing.assert_array_equal(native.close_codes(groups, codes, 26), expected)


def test_equal_codes_give_a_chain_and_not_all_pairs():
    assert len(native.close_codes(np.zeros(1000, np.uint16), np.zeros((1000, 16), np.uint8), 0)) == 1997
