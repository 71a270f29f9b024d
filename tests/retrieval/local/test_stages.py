import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

import slempose as sp
from slempose.retrieval.local import BLOCK_ROWS, StoredFeatures, load_local_coder
from slempose.retrieval.local.codebook import Codebook
from slempose.retrieval.local.features import MIRRORED, find_features
from slempose.search import local_stages
from slempose.search.store import ranking
from tests.retrieval.local.photos import NAMES, indexed, photo, save

DETAIL = (60, 20, 150, 110)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    pictures = {f"{name}.jpg": photo(name) for name in NAMES}
    pictures |= {
        "blank.png": Image.new("RGB", (60, 40), "grey"),
        "turned.jpg": photo("coffee").rotate(90, expand=True),
    }
    with pytest.warns(sp.SlemposeWarning, match="blank.png has no features"):
        return indexed(save(tmp_path_factory.mktemp("local") / "photos", pictures))


@pytest.mark.parametrize(("scale", "turn"), [(1, 0), (3, 0), (1, 90), (2, 180)])
def test_a_detail_is_found_in_its_place_at_any_size_and_angle(index, scale, turn):
    first, *others = index.search(photo("astronaut").crop(DETAIL).resize((90 * scale,) * 2).rotate(turn))
    assert first.id == "astronaut.jpg"
    assert first.match_box == pytest.approx(DETAIL, abs=3)
    assert not any(hit.verified for hit in others)
    assert others[0].score < 0.5 < first.score <= 1


def test_the_box_is_in_the_pixels_of_a_large_picture(tmp_path):
    large = indexed(save(tmp_path / "photos", {"large.jpg": photo("astronaut").resize((1200, 960))}))
    (hit,) = large.search(photo("astronaut").resize((300, 240)), box=(50, 20, 200, 150))
    assert hit.match_box == pytest.approx((200, 80, 800, 600), abs=10)


def test_a_mirror_image_is_verified_on_request(index):
    query = ImageOps.mirror(photo("astronaut").crop(DETAIL))
    (hit,) = index.search(query, k=1, mirror=True)
    assert hit.id == "astronaut.jpg"
    assert hit.match_box == pytest.approx(DETAIL, abs=3)
    assert hit.score > index.search(query, k=1)[0].score


def test_entries_and_feedback_bring_their_features(index):
    (hit,) = index.search(id="coffee.jpg", k=1)
    assert hit.id == "turned.jpg"
    assert hit.match_box == pytest.approx((0, 0, *photo("coffee").size[::-1]), abs=2)
    assert index.search(like=["coffee.jpg"])[0].id == "turned.jpg"


def test_expanding_brings_back_nothing_that_was_left_out(index):
    hits = index.search(photo("coffee"), unlike=["turned.jpg"], k=20)
    assert hits[0].id == "coffee.jpg"
    assert {hit.id for hit in hits} == set(index.ids) - {"turned.jpg"}
    assert [hit.id for hit in index.search(photo("coffee"), k=2)] == ["coffee.jpg", "turned.jpg"]


@pytest.mark.filterwarnings("ignore:.*no features")
@pytest.mark.parametrize("shape", [(1, 1), (50, 50), (2, 5000)])
def test_a_query_without_features_matches_nothing(index, shape):
    for hits in (index.search(np.zeros((*shape, 3), np.uint8)), index.search(id="blank.png")):
        assert {(hit.score, hit.verified) for hit in hits} == {(0, False)}


def test_stored_blocks_and_later_rows_are_both_searched(tmp_path):
    folder = save(tmp_path / "photos", {"first.jpg": photo("astronaut")})
    index = indexed(folder, descriptor="bow")
    detail = photo("astronaut").crop(DETAIL)
    assert index.search(detail)[0].verified
    index.add(vectors=np.ones((BLOCK_ROWS + 5, index.info().dimensions)))
    index.add(photo("astronaut").rotate(180), ids="last")
    assert {hit.id for hit in index.search(detail) if hit.verified} == {"first.jpg", "last"}


def test_a_large_index_is_scanned_in_pieces_with_the_same_result(index, monkeypatch):
    expected = index.search(id="coffee.jpg"), index.search(vector=np.ones(8192), k=3)
    monkeypatch.setattr(ranking, "_PIECE_BYTES", 40_000)
    monkeypatch.setattr(local_stages, "_ROWS_MAPPED", 3)
    assert (index.search(id="coffee.jpg"), index.search(vector=np.ones(8192), k=3)) == expected


def test_damaged_features_are_reported(index, tmp_path):
    (stored,) = shutil.copytree(index.path, tmp_path / "copy").glob("local_features.*")
    stored.write_bytes(b"\xff" * stored.stat().st_size)
    for use in (lambda index: index.search(id="cat.jpg"), sp.Index.duplicates):
        with pytest.raises(sp.FormatError, match="damaged"):
            use(sp.Index.open(tmp_path / "copy"))


def test_a_row_keeps_its_features():
    coder, features = load_local_coder(), find_features(np.array(photo("cat")), 500)
    stored = StoredFeatures.from_row(coder.compress(features).to_row())
    assert (stored.size, len(stored.words)) == (photo("cat").size, 500)
    np.testing.assert_allclose(stored.points[:, :3], features.points[:, :3], rtol=0.02)
    assert np.cos(stored.points[:, 3] - features.points[:, 3]).min() > 0.999
    decoded = coder.codebook.descriptors(stored.residuals, stored.words)
    assert np.square(decoded - features.descriptors).sum() < 0.4 * np.square(stored.lengths).sum()


def test_mirroring_flips_a_word_and_keeps_its_residual():
    codebook, descriptors = load_local_coder().codebook, find_features(np.array(photo("cat")), 50).descriptors
    words = codebook.nearest(descriptors, 2)
    np.testing.assert_array_equal(codebook.nearest(descriptors[:, MIRRORED], 2), words ^ 1)
    mirrored = codebook.residuals(descriptors[:, MIRRORED], words ^ 1)
    np.testing.assert_allclose(mirrored, codebook.residuals(descriptors, words), atol=1e-6)
    with pytest.raises(sp.InputError, match="too little texture"):
        Codebook.learn(descriptors)
