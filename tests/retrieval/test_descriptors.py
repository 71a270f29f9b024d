import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import slempose as sp
from slempose.io.archive import write_archive
from slempose.retrieval.descriptors import Region
from slempose.retrieval.descriptors.vlad import Vlad
from slempose.retrieval.descriptors.words import pyramid
from tests.reference.local_features import pyramid_kernel
from tests.scenes import scene, write_scenes


@pytest.fixture
def photos(tmp_path):
    return write_scenes(tmp_path / "photos", {f"{i}.png": (i, 0) for i in range(3)})


@pytest.fixture
def described(monkeypatch):
    """The pictures that VLAD has really looked at."""
    seen, describe = [], Vlad.describe_pixels
    monkeypatch.setattr(
        Vlad, "describe_pixels", lambda self, image: seen.append(image) or describe(self, image)
    )
    return seen


@pytest.mark.parametrize("name", ["vlad", "bow", "pyramid,levels=1", "vlad+vlad,weight=0.5"])
def test_another_view_is_nearer_than_another_scene_and_saving_changes_nothing(name, tmp_path):
    descriptor = sp.load_descriptor(name)
    query, match, other = sp.describe_images(descriptor, [scene(1), scene(1, 2), scene(2)])
    assert query.shape == (descriptor.dimensions,)
    assert np.linalg.norm(query - match) < np.linalg.norm(query - other)
    assert (query.sum() if "pyramid" in name else query @ query) == pytest.approx(1, abs=1e-5)
    descriptor.save(tmp_path / "saved")
    for again in (sp.load_descriptor(tmp_path / "saved"), pickle.loads(pickle.dumps(descriptor))):
        assert np.array_equal(again.describe(scene(1)), query)


def test_the_bundled_vlad_carries_a_linear_slem():
    rows = sp.describe_images("vlad", [scene(1), scene(1, 2), scene(2)])
    encoded = sp.load_descriptor().default_slem().transform(rows)
    assert encoded[0] @ encoded[1] > encoded[0] @ encoded[2] + 0.2


def test_a_combined_part_is_encoded_by_its_slem():
    vlad = sp.load_descriptor("vlad")
    encoded = vlad.default_slem().transform([vlad.describe(scene(1))])[0]
    np.testing.assert_allclose(
        sp.describe_images("vlad,weight=9+vlad,weight=16", [scene(1)])[0], np.kron([0.6, 0.8], encoded), 1e-5
    )


def test_intersecting_two_pyramids_gives_the_pyramid_kernel(rng):
    a, b = rng.integers(0, 5, (2, 4, 4, 6))
    assert np.minimum(pyramid(a), pyramid(b)).sum() == pytest.approx(pyramid_kernel(a, b))


def test_a_pyramid_starts_with_its_bag_of_words():
    descriptor = sp.load_descriptor("pyramid")
    start = descriptor.describe(scene(1))[: descriptor.bag_length]
    np.testing.assert_allclose(
        start / np.linalg.norm(start), sp.load_descriptor("bow").describe(scene(1)), 1e-5
    )


def test_a_box_is_a_crop_and_may_reach_outside():
    vlad, image = sp.load_descriptor(), scene(1)
    assert np.array_equal(vlad.describe(image, box=[-9, 20, 100, 999]), vlad.describe(image[20:, :100]))
    for box, cause in [
        ([200, 0, 300, 9], "outside"),
        ([9, 9, 3, 20], "empty"),
        ([0, 0, np.nan, 9], "NaN"),
        ([1], "x1, y1"),
        ([[0, 0, 9, 9]] * 2, "one box"),
        ([0, 0, 9, 1e300], "far larger"),
    ]:
        with pytest.raises(sp.InputError, match=cause):
            vlad.describe(image, box=box)


@pytest.mark.parametrize("shape", [(1, 1), (50, 60), (1, 5000)])
@pytest.mark.parametrize("name", ["vlad", "pyramid"])
def test_a_blank_picture_gives_zeros_and_a_warning(name, shape):
    with pytest.warns(sp.SlemposeWarning, match="no features"):
        assert not sp.load_descriptor(name).describe(np.full(shape, 77, np.uint8)).any()


def test_the_cache_goes_by_content_and_box(photos, described):
    first = sp.describe_images("vlad", photos)
    (photos / "0.png").rename(photos / "0 renamed é.png")
    assert np.array_equal(sp.describe_images("vlad", photos), first) and len(described) == 3
    write_scenes(photos, {"1.png": (9, 0)})
    assert not np.array_equal(sp.describe_images("vlad", photos)[1], first[1]) and len(described) == 4
    assert not np.array_equal(
        sp.describe_images("vlad", [Region(photos / "2.png", [0, 0, 90, 90])]), first[2:]
    )


def test_a_damaged_cache_changes_no_vector(photos, tmp_path):
    first = sp.describe_images("vlad", photos, cache=tmp_path / "cache")
    (file,) = (tmp_path / "cache").iterdir()
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("UPDATE vectors SET vector = zeroblob(length(vector))")
    assert np.array_equal(sp.describe_images("vlad", photos, cache=tmp_path / "cache"), first)
    file.write_bytes(b"not a database" * 99)
    with pytest.warns(sp.SlemposeWarning, match="without the cache"):
        assert np.array_equal(sp.describe_images("vlad", photos, cache=tmp_path / "cache"), first)


def test_the_cache_keeps_to_its_limit(photos, described, tmp_path, monkeypatch, threads):
    threads(1)
    (cache := tmp_path / "cache").mkdir()
    (cache / "mine.db").write_bytes(bytes(99_000))
    sp.describe_images("pyramid", photos, cache=cache)
    monkeypatch.setenv("SLEMPOSE_CACHE_GB", "0.00008")  # Two of VLAD's vectors.
    sp.describe_images("vlad", photos, cache=cache)
    assert sorted(path.name[:4] for path in cache.iterdir()) == ["mine", "vlad"]
    for name, count in [("1.png", 3), ("2.png", 3), ("0.png", 4)]:
        sp.describe_images("vlad", photos / name, cache=cache)
        assert len(described) == count
    assert next(cache.glob("vlad*")).stat().st_size < 3 * 4 * 8192
    monkeypatch.setenv("SLEMPOSE_CACHE_GB", "0")
    sp.describe_images("vlad", photos, cache=tmp_path / "unused")
    assert not (tmp_path / "unused").exists()
    monkeypatch.setenv("SLEMPOSE_CACHE_GB", "4 GB")
    with pytest.raises(sp.InputError, match="SLEMPOSE_CACHE_GB"):
        sp.describe_images("vlad", photos)


def test_threads_change_nothing(photos, threads):
    alone = sp.describe_images("vlad", photos, cache=False)
    threads(3)
    assert np.array_equal(sp.describe_images("vlad", photos), alone)


def test_a_bad_file_is_raised_or_reported(photos):
    (photos / "1.png").write_bytes(b"broken")
    with pytest.raises(sp.FormatError, match=r"1\.png"):
        sp.describe_images("vlad", photos)
    skipped = []
    rows = sp.describe_images("vlad", photos, on_error=lambda image, _: skipped.append(image.name))
    assert skipped == ["1.png"] and rows.any(axis=1).tolist() == [True, False, True]


def test_one_picture_is_not_mistaken_for_many(photos):
    with pytest.raises(sp.InputError, match="one picture"):
        sp.describe_images("vlad", scene(1))
    assert np.array_equal(
        sp.describe_images("vlad", photos / "1.png"), sp.describe_images("vlad", [scene(1)])
    )


def test_fit_learns_a_codebook_and_a_pool_from_own_pictures(photos, tmp_path, slempose):
    Vlad.learn([scene(7)], words=4).save(tmp_path / "small")
    (photos / "bad.png").write_bytes(b"broken")
    finished = slempose("fit", tmp_path / "small", photos, "--kernel", "poly", "--out", tmp_path / "own")
    assert finished.status == 1 and "bad.png" in finished.err
    small, own = sp.load_descriptor(tmp_path / "small"), sp.load_descriptor(tmp_path / "own")
    assert own.dimensions == 512 and own.default_slem().n_samples_seen_ == 3
    # The cache must not hand one codebook's vectors to another.
    assert not np.allclose(*(sp.describe_images(each, [photos / "0.png"]) for each in (small, own)))


def test_blank_pictures_cannot_make_a_codebook():
    with pytest.raises(sp.InputError, match="too little texture"):
        sp.fit_descriptor("vlad", [np.zeros((9, 9), np.uint8)])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("vlad,levels=2", "no option 'levels'"),
        ("pyramid,levels=9", "levels"),
        ("spoc,size=big", "WIDTHxHEIGHT"),
        ("spoc,layer=x", "ONNX"),
        ("spoc,precision=int4", "bfloat16"),
        ("vlad+vlad,weight=0", "weight"),
        ("vlad+vlad,weight=much", "weight"),
        ("vlad+bow", "histograms"),
        ("vlad:resnet", "not a descriptor"),
        ("sift", "vlad, bow"),
    ],
)
def test_a_wrong_name_is_explained(name, cause):
    with pytest.raises((sp.InputError, FileNotFoundError), match=cause):
        sp.load_descriptor(name)


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "x"},
        {"power": 0.0},
        {"bases": np.zeros((1, 128, 128))},
        {"sift": {"area": 10**12, "bins": [4], "step": 1}},
    ],
)
def test_a_damaged_file_is_refused(change, tmp_path):
    write_archive(
        tmp_path / "bad", "descriptor", {"descriptor": sp.load_descriptor().state() | change}, compress=False
    )
    with pytest.raises(sp.FormatError, match="bad is damaged"):
        sp.load_descriptor(tmp_path / "bad")
