import numpy as np
import pytest
from scipy.io import savemat

import slempose as sp


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def matches(dataset):
    """For each query, the names that count for it."""
    rows = map(np.setdiff1d, dataset.positives, dataset.ignored)
    return [[dataset.database[row].stem for row in each] for each in rows]


@pytest.fixture
def oxford(tmp_path):
    touch(tmp_path, *(f"images/{name}.jpg" for name in "abcde"))
    labels = {
        "x_1": {"query": "oxc1_a 1.5 2 30 40", "good": "a\nb", "ok": "c\nabsent", "junk": "d"},
        "y_1": {"query": "oxc1_e 0 0 9 9", "good": "absent", "ok": "", "junk": ""},
    }
    for query, files in labels.items():
        for kind, text in files.items():
            (tmp_path / f"{query}_{kind}.txt").write_text(text)
    return tmp_path


def test_holidays_queries_end_in_00_and_leave_their_own_ranking(tmp_path):
    names = ["100000", "100001", "100002", "100100", "100200", "100201"]
    dataset = sp.read_retrieval_dataset(touch(tmp_path, *(f"jpg/{name}.JPG" for name in names)))
    assert [query.image.stem for query in dataset.queries] == ["100000", "100200"]
    assert matches(dataset) == [["100001", "100002"], ["100201"]]


def test_a_stray_picture_does_not_hide_holidays(tmp_path):
    touch(
        tmp_path, "logo.jpg", "plots/rank.png", *(f"jpg/100{i}0{j}.jpg" for i in range(2) for j in range(2))
    )
    with pytest.warns(sp.SlemposeWarning, match="without the 2 pictures"):
        assert matches(sp.read_retrieval_dataset(tmp_path)) == [["100001"], ["100101"]]


def test_subfolders_are_groups_and_loose_pictures_are_distractors(tmp_path):
    dataset = sp.read_retrieval_dataset(
        touch(tmp_path, "cat/a.png", "cat/old/b.png", "dog/c.png", "d.png", "e.png")
    )
    assert len(dataset.database) == 5 and matches(dataset) == [["b"], ["a"]]


def test_oxford_crops_its_queries_ignores_junk_and_counts_what_is_present(oxford):
    dataset = sp.read_retrieval_dataset(oxford)
    assert dataset.queries == [(oxford / "images/a.jpg", [1.5, 2, 30, 40])]
    assert matches(dataset) == [["a", "b", "c"]] and dataset.ignored[0].tolist() == [3]
    dataset = sp.read_retrieval_dataset(touch(oxford, "query_img/x_1.jpg"))
    assert dataset.queries == [(oxford / "query_img/x_1.jpg", None)] and len(dataset.database) == 5


@pytest.mark.parametrize(
    ("protocol", "counted", "ignored"), [("easy", "b", "cd"), ("medium", "bc", "d"), ("hard", "c", "bd")]
)
def test_revisited_oxford(oxford, protocol, counted, ignored):
    truth = np.array(
        [([1], [2], [3], [1, 2, 30, 40])] * 2, [(key, object) for key in ("easy", "hard", "junk", "bbx")]
    )
    names = {"imlist": np.array([*"bcde"], object), "qimlist": np.array(["a", "a"], object)}
    savemat(oxford / "gnd_roxford5k.mat", {**names, "gnd": truth})
    dataset = sp.read_retrieval_dataset(oxford, protocol=protocol)
    assert len(dataset.database) == 4 and matches(dataset)[0] == [*counted]
    assert [dataset.database[row].stem for row in dataset.ignored[0]] == [*ignored]


def test_a_bad_query_file_is_named(oxford):
    (oxford / "x_1_query.txt").write_text("oxc1_a 1 2 three 4")
    with pytest.raises(sp.FormatError, match=r"x_1_query\.txt, line 1"):
        sp.read_retrieval_dataset(oxford)


@pytest.mark.parametrize("text", ["a\nb c\na\n", "group\na\nb\na", "\ufeffa\r\nb c \r\n\r\na"])
def test_vectors_take_their_groups_from_a_file(tmp_path, text):
    np.save(tmp_path / "x.npy", np.eye(3))
    (tmp_path / "groups.txt").write_bytes(text.encode())
    assert sp.read_retrieval_dataset(
        tmp_path / "x.npy", groups=tmp_path / "groups.txt"
    ).query_rows.tolist() == [
        0,
        2,
    ]


def test_what_is_no_data_set_is_explained(tmp_path):
    np.save(vectors := tmp_path / "x.npy", np.eye(3))
    (tmp_path / "two.txt").write_text("a\na")
    for path, options, cause in [
        (vectors, {}, "no labels"),
        (vectors, {"groups": tmp_path / "two.txt"}, r"two\.txt has 2 labels, but there are 3"),
        (vectors, {"protocol": "hard"}, "only Oxford"),
        (touch(tmp_path / "flat", "a.png", "b.png"), {}, "its own subfolder"),
        (touch(tmp_path / "lonely", "a/a.png", "b/b.png"), {}, "two members"),
    ]:
        with pytest.raises(sp.InputError, match=cause):
            sp.read_retrieval_dataset(path, **options)


def test_thinning_keeps_the_labels_true(tmp_path):
    whole = sp.read_retrieval_dataset(touch(tmp_path, *(f"{i // 5}/{i}.png" for i in range(50))))
    thin = whole.thinned(queries=3, rows=4)
    assert len(thin.queries) == 3 and len(thin.database) < 20
    assert [thin.database[row] for row in thin.query_rows] == [query.image for query in thin.queries]
    for query, names in zip(thin.queries, matches(thin), strict=True):
        assert names and query.image.stem not in names
        assert {str(int(name) // 5) for name in names} == {query.image.parent.name}


def test_the_real_subsets(data):
    sets = [sp.read_retrieval_dataset(data / name) for name in ("holidays", "oxford")]
    assert [(len(each.queries), len(each.database)) for each in sets] == [(300, 811), (45, 1008)]
    assert len(sp.read_retrieval_dataset(data / "oxford", protocol="medium").queries) > 30
