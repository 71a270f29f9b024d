import cv2
import numpy as np
import pytest
import scipy.linalg

from slempose._core import cues
from slempose.learning.boosting import BoostedTrees
from slempose.pose.cascade.colour import nearest_colours, palette, skin_and_clothing
from slempose.pose.cascade.segments import Segmentation, cut_embedding, discretise
from slempose.pose.methods.cps.cliques import Pairs
from slempose.pose.methods.cps.cues import Limbs
from tests.reference import cues as reference


@pytest.fixture
def sticks(rng):
    return rng.uniform(-3, 23, (40, 2, 2)).astype(np.float32)


def random_limbs(rng, count):
    turns = rng.uniform(0, 7, count)
    support = np.sort(rng.integers(256, size=(count, 64, 3), dtype=np.uint8)) * (
        rng.random((count, 64, 1)) < 0.2
    )
    embeddings = rng.normal(size=(count, 32))
    return Limbs(
        rng.integers(256, size=(4, count), dtype=np.uint8),
        np.column_stack([rng.uniform(0, 25, (count, 2)), np.cos(turns), np.sin(turns)]).astype(np.float32),
        rng.dirichlet(np.ones(8), count),
        embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True),
        support,
        np.packbits(support.any(axis=2), axis=1, bitorder="little").view("<u8")[:, 0],
    )


def test_region_affinities_sum_those_of_pixels(rng):
    openness, regions = rng.random((7, 9)), rng.integers(5, size=(7, 9))
    expected = reference.region_affinities(openness, regions, 5, 3)
    np.testing.assert_allclose(cues.region_affinities(openness, regions, 5, 3), expected, rtol=1e-5)


def test_the_cut_solves_the_generalised_eigenproblem_and_finds_weakly_joined_groups(rng):
    groups = rng.permutation(40) % 4
    affinities = rng.random((40, 40)) * np.where(groups[:, None] == groups, 1, 0.02)
    affinities = (affinities + affinities.T).astype(np.float32)
    embedding = cut_embedding(affinities, 4)
    degrees = np.diag(affinities.sum(axis=1))
    expected = scipy.linalg.eigh(degrees - affinities, degrees)[1][:, :4]
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(embedding @ embedding.T, expected @ expected.T, atol=1e-3)
    found = discretise(embedding)
    np.testing.assert_array_equal(found[:, None] == found, groups[:, None] == groups)


def test_segments_superpixels_and_contours_follow_an_outline(rng):
    crop = rng.integers(40, 43, (240, 240, 1), dtype=np.uint8).repeat(3, 2)
    cv2.circle(crop, (120, 120), 60, (220, 160, 90), -1)
    segmentation = Segmentation.of(crop)
    inside = crop[1::3, 1::3, 0] > 100
    for labels, count in (
        (segmentation.segment_of_basin[segmentation.basin_of_cell], 30),
        (segmentation.superpixels(), 125),
    ):
        assert 0.9 * count <= len(np.unique(labels)) <= count
        shares = np.bincount(labels.ravel(), inside.ravel()) / np.bincount(labels.ravel()).clip(1)
        assert np.mean((shares[labels] > 0.5) == inside) > 0.97
    points = segmentation.contours().points
    spokes = points[:, :2] - 39.67
    assert len(points) > 0.8 * 2 * np.pi * 20
    assert np.quantile(np.abs(np.linalg.norm(spokes, axis=1) - 20), 0.9) < 1.2
    assert np.median(np.abs((spokes * points[:, 2:]).sum(axis=1))) < 0.2 * 20


def test_a_contour_goes_straight_through_a_junction():
    segments = np.zeros((20, 40), np.int32)
    segments[10:, :25], segments[10:, 25:] = 1, 2
    long, short = cues.trace_contours(segments, 1)
    assert (len(long), len(short)) == (40, 10)
    np.testing.assert_allclose(long[:, 1], 9.5, atol=1e-4)
    np.testing.assert_allclose(long[:, 2:], np.tile(long[0, 2:], (40, 1)), atol=1e-4)
    assert cues.trace_contours(np.zeros((5, 5)), 1) == []


def test_splitting_stops_when_groups_are_single_points():
    groups = cues.split_groups([[0], [0], [5], [9]], np.ones(4), [0] * 4, 6)
    assert groups[0] == groups[1] and len(set(groups)) == 3


@pytest.mark.parametrize("strip", [(1, 5), (-1, -5)])
def test_contour_support(rng, sticks, strip, instruction_set):
    turns = rng.uniform(0, 7, 203)
    points = np.column_stack([rng.uniform(0, 20, (203, 2)), np.cos(turns), np.sin(turns)])
    numbers = rng.integers(3, size=203)
    expected = [reference.contour_support(points, numbers, stick, *strip) for stick in sticks]
    np.testing.assert_allclose(cues.contour_support(points, numbers, sticks, *strip), expected, atol=1)


def test_stick_means(rng, sticks):
    maps = rng.random((20, 17, 3))
    expected = [
        np.mean([reference.under(maps, each, 5, side) for side in (-2, 1)], axis=(0, 1)) for each in sticks
    ]
    np.testing.assert_allclose(cues.stick_means(maps, sticks, 5, [-2, 1]), expected, atol=1e-5)


def test_region_shapes(rng, sticks):
    superpixels = rng.integers(30, size=(10, 7)).repeat(2, 0).repeat(3, 1)
    expected = [reference.region_shape(superpixels, stick) for stick in sticks]
    np.testing.assert_allclose(cues.region_shapes(superpixels, sticks), expected, atol=1e-3)


def test_pair_columns(rng, instruction_set):
    parents, children = random_limbs(rng, 5), random_limbs(rng, 9)
    first, second = np.nonzero(rng.random((5, 9)) < 0.7)
    columns = cues.pair_columns(parents, children, first, second, 16, 64)
    expected = [
        reference.pair_column(parents, children, i, j, 16) for i, j in zip(first, second, strict=True)
    ]
    np.testing.assert_allclose(columns[:, : len(first)].T, expected, atol=1.01)
    with pytest.raises(ValueError, match="unknown state"):
        cues.pair_columns(parents, children, [5], [0], 16, 1)


def test_pairs_out_of_reach_score_below_all_that_are_evaluated(rng):
    pairs = Pairs(random_limbs(rng, 70), random_limbs(rng, 130))
    rows = pairs.columns(*np.indices((70, 130)).reshape(2, -1), 70 * 130).T
    trees = BoostedTrees.fit(rows, rows[:, 0] > rows[:, -1], rounds=20, depth=2, learning_rate=0.3)
    scores = pairs.scores(trees)
    near = np.linalg.norm(pairs.parents.frames[:, None, :2] - pairs.children.frames[:, :2], axis=2) < 16
    np.testing.assert_allclose(scores[near], trees.margins(rows)[near.ravel()], atol=0.03)
    assert scores[~near].max() < scores[near].min()


def test_skin_and_clothing_are_learnt_from_the_picture():
    cells = np.full((80, 80, 3), (20, 90, 30), np.uint8)
    cells[8:24, 34:46] = cells[60:65, 50:55] = 60, 60, 200
    cells[26:56, 28:52] = cells[70:75, 10:15] = 250, 250, 0
    maps = skin_and_clothing(cells)
    np.testing.assert_allclose([maps[62, 52, 0], maps[72, 12, 1], *maps[2, 2]], [1, 1, 0, 0], atol=0.1)
    centres = palette(cells, 8)
    assert len(centres) == 3
    np.testing.assert_array_equal(centres[nearest_colours(cells, centres)], cells)
