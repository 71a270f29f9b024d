"""Labels as CVAT, Label Studio, Roboflow, MMPose, YOLO, DeepLabCut and SLEAP export them."""

import json
import sys
import unicodedata

import h5py
import numpy as np
import pytest
import scipy.io

import slempose as sp
from slempose.pose.skeleton import COCO_JOINTS
from tests.pose_sets import box_of, coco_file, picture, whole_person, yolo_line

read = sp.read_pose_dataset
PERSON = whole_person()


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))
    return path


def test_links_to_joints_that_are_gone_are_dropped(tmp_path):
    category = {"keypoints": COCO_JOINTS, "skeleton": [[6, "7"], [6, 18], [7]]}
    with pytest.warns(sp.SlemposeWarning, match="links 6-18, 7 of category 1"):
        dataset = read(coco_file(tmp_path / "a.json", {"a.png": [PERSON]}, category=category))
    assert dataset.labelling.links == (("left_shoulder", "right_shoulder"),)


@pytest.mark.parametrize("unnamed", [{}, {"keypoints": [""] * 17}, {"keypoints": [*range(17)]}])
def test_unnamed_joints_are_cocos_only_for_a_person(tmp_path, unnamed):
    people, zebras = (
        read(coco_file(tmp_path / "a.json", {"a.png": [PERSON]}, category={"name": name, **unnamed}))
        for name in ("Person", "zebra")
    )
    assert people.train[0].joints == PERSON and people.labelling.upright_people
    assert zebras.train[0].joints["joint_1"] == PERSON["nose"]
    assert (zebras.labelling.people, zebras.labelling.mirror_pairs) == (False, ())


@pytest.mark.parametrize(
    "spelling", ["{Side} {Joint}", "{side}{Joint}", "{S}{Joint}", "{joint}.{S}", "{side}-{joint}"]
)
def test_the_usual_spellings_of_a_persons_joints(tmp_path, spelling):
    sided = (name.split("_") for name in COCO_JOINTS[1:])
    names = [
        spelling.format(side=s, Side=s.title(), S=s[0].upper(), joint=j, Joint=j.title()) for s, j in sided
    ]
    category = {"keypoints": ["NOSE", *names], "skeleton": [["NOSE", names[0]]]}
    dataset = read(coco_file(tmp_path / "a.json", {"a.png": [PERSON]}, category=category))
    assert (dataset.train[0].joints, dataset.labelling.links) == (PERSON, (("nose", "left_eye"),))


@pytest.mark.parametrize(
    ("named", "stored"),
    [
        ("images/3/0a1b-x.png", "images/0a1b-x.png"),
        ("images/project-3/x.png", "images/x.png"),
        ("/data/upload/3/0a1b-x.png", "images/0a1b-x.png"),
        ("http://localhost:8080/data/local-files/?d=day1%2Fx.png", "day1/x.png"),
        ("D:\\lab\\day1\\x.png", "images/day1/x.png"),
        ("übung/ü.png", unicodedata.normalize("NFD", "images/übung/ü.png")),
        ("%C3%BCbung%201.png", "images/übung 1.png"),
        ("IMG_0.jpg", "images/IMG_0.JPG"),
        ("Day1/take2.4", "day1/take2.4.png"),
    ],
)
def test_a_picture_is_found_under_another_spelling(tmp_path, named, stored):
    picture(tmp_path / stored)
    assert read(coco_file(tmp_path / "a.json", {named: [PERSON]})).train[0].image == tmp_path / stored


def test_two_pictures_that_fit_a_name_are_refused(tmp_path):
    picture(tmp_path / "x.png"), picture(tmp_path / "x.bmp")
    with pytest.raises(sp.FormatError, match=r"fit both x\.bmp and x\.png"):
        read(coco_file(tmp_path / "a.json", {"x.jpg": [PERSON]}))


def test_the_whole_name_of_a_cvat_subset_gives_its_folder(tmp_path):
    for shift, subset in enumerate(["night_train", "train"]):
        picture(tmp_path / f"images/{subset}/0.png")
        coco_file(tmp_path / f"annotations/person_keypoints_{subset}.json", {"0.png": [whole_person(shift)]})
    assert [each.image.parent.name for each in read(tmp_path).train] == ["night_train", "train"]
    (tmp_path / "images/night_train/0.png").unlink()
    assert [each.image.exists() for each in read(tmp_path).train] == [False, True]


def test_a_picture_that_is_listed_twice_must_have_the_same_labels(tmp_path):
    def one_name(content):
        content["images"][1]["file_name"] = "a.png"

    labels = tmp_path / "labels.json"
    assert len(read(edit(coco_file(labels, {"a.png": [PERSON], "b": [PERSON]}), one_name)).train) == 1
    with pytest.raises(
        sp.FormatError, match=r"a\.png has two different sets of labels, at image 1 .* image 2"
    ):
        read(edit(coco_file(labels, {"a.png": [PERSON], "b": [whole_person(5)]}), one_name))


def test_label_studios_single_points_become_a_pose(tmp_path):
    points = [{"image_id": 1, "category_id": i, "keypoints": [i, 9, 2], "bbox": [i, 9, 1, 1]} for i in (0, 1)]
    content = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": points}
    content["categories"] = [{"id": 0, "name": "snout"}, {"id": 1, "name": "tail"}]
    (labels := tmp_path / "result.json").write_text(json.dumps(content))
    assert [each.joints for each in read(labels).train] == [{"snout": (0, 9), "tail": (1, 9)}]
    with pytest.raises(sp.FormatError, match="two of 'snout'"):
        read(edit(labels, lambda content: content["annotations"].append(points[0])))


def test_scenes_hold_empty_pictures_boxes_without_joints_and_crowds(tmp_path):
    def change(content):
        seen, boxed, crowd = content["annotations"]
        seen["keypoints"][2] = 1
        del boxed["keypoints"]
        crowd["iscrowd"] = 1

    people = {"two.png": [PERSON, whole_person(70)], "crowd.png": [PERSON], "empty.png": [], "gone.png": []}
    picture(tmp_path / "crowd.png"), picture(tmp_path / "empty.png")
    dataset = read(edit(coco_file(tmp_path / "a.json", people), change))
    assert [each.hidden for each in dataset.train] == [{"nose"}]
    assert [(len(each.extents), each.complete) for each in dataset.scenes] == [
        (2, True),
        (0, False),
        (0, True),
    ]


def test_mostly_empty_pictures_are_taken_for_not_yet_labelled(tmp_path):
    people = {"0.png": [PERSON], "1.png": [], "2.png": []}
    for name in people:
        picture(tmp_path / name)
    assert [scene.image.name for scene in read(coco_file(tmp_path / "a.json", people)).scenes] == ["0.png"]


def test_gymnasts_are_people_with_their_own_sides(tmp_path):
    upside_down = {name: (x, 120 - y) for name, (x, y) in whole_person(from_behind=True).items()}
    dataset = read(coco_file(tmp_path / "a.json", {"a.png": [upside_down]}))
    assert dataset.labelling.people and not dataset.labelling.upright_people
    assert dataset.train[0].joints == dataset.train[0].true_sides == upside_down


def test_two_subjects_in_a_video_without_track_ids_are_not_one_track(tmp_path):
    def as_video(content):
        content["images"][0] |= {"video_id": 1, "frame_id": 0}

    dataset = read(edit(coco_file(tmp_path / "a.json", {"0.png": [PERSON, whole_person(70)]}), as_video))
    assert [each.track_id for each in dataset.train] == [None, None]


def yolo(folder, settings="train: images/train\nval: images/val", layout="{kind}/{split}"):
    for shift, split in enumerate(["train", "val"]):
        for name in ("a.1", "empty"):
            picture(folder / layout.format(kind="images", split=split) / f"{name}.png")
        (labels := folder / layout.format(kind="labels", split=split)).mkdir(parents=True)
        (labels / "a.1.txt").write_text(yolo_line(whole_person(shift)) + "\n")
    (folder / "data.yaml").write_text(f"{settings}\nkpt_shape: [17, 3]\nnames: [person]\n")
    return folder


@pytest.mark.parametrize(
    ("settings", "layout"),
    [
        ("path: .\ntrain: images/train\nval: images/val", "{kind}/{split}"),
        ("path: /home/elsewhere/set\ntrain: [images/train]\ntest: images/val", "{kind}/{split}"),
        ("train: C:\\set\\images\\train\nval: C:\\set\\images\\val", "{kind}/{split}"),
        ("train: ../train/images\nval: ../val/images\ntest: ../test/images", "{split}/{kind}"),
        ("train: train.txt\nval: images/val", "{kind}/{split}"),
    ],
)
def test_yolo_pose(tmp_path, settings, layout):
    (tmp_path / "train.txt").write_text("data/images/train/a.1.png\r\n./images/train/empty.png\n")
    dataset = read(yolo(tmp_path, settings, layout))
    for shift, (example,) in enumerate([dataset.train, dataset.test]):
        np.testing.assert_allclose(example.points([*PERSON]), [*whole_person(shift).values()], atol=1e-4)
    assert dataset.train[0].extent[:2] == pytest.approx(box_of(PERSON)[:2])
    assert [len(scene.extents) for scene in dataset.scenes] == [1, 0]


def test_yolo_with_other_joints_takes_its_mirror_pairs_from_flip_idx(tmp_path):
    (yolo(tmp_path) / "data.yaml").write_text("train: images/train\nkpt_shape: [3, 2]\nflip_idx: [0, 2, 1]")
    (tmp_path / "labels/train/a.1.txt").write_text("0 .5 .5 1 1 .5 .5 0 0 .25 1")
    dataset = read(tmp_path / "data.yaml")
    assert dataset.train[0].joints == {"joint_1": (80, 60), "joint_3": (40, 120)}
    assert dataset.labelling.mirror_pairs == (("joint_2", "joint_3"),)


@pytest.mark.parametrize(
    ("line", "problem"),
    [("0 .5 .5 1 1", "line 1: expected a class, a box and 17 joints"), ("0" + " 50" * 55, "not pixels")],
)
def test_a_bad_yolo_line_is_named(tmp_path, line, problem):
    (yolo(tmp_path) / "labels/val/a.1.txt").write_text(line)
    with pytest.raises(sp.FormatError, match=problem):
        read(tmp_path)


def test_lsp_and_its_extension_use_their_third_number_differently(tmp_path):
    labels = np.stack([np.arange(14) + 1.0, np.full(14, 11), np.arange(14) == 0])[..., None].repeat(4, axis=2)
    scipy.io.savemat(tmp_path / "joints.mat", {"joints": labels})
    lsp = read(tmp_path)
    assert [each.image.name for each in lsp.test] == ["im0003.jpg", "im0004.jpg"]
    assert (lsp.test[0].true_sides["left_hip"], lsp.test[0].hidden) == ((3, 10), {"right_ankle"})
    scipy.io.savemat(tmp_path / "joints.mat", {"joints": labels.swapaxes(0, 1)})
    assert [each.true_sides for each in read(tmp_path).train] == [{"right_ankle": (0, 10)}] * 4


MICE = (
    "scorer,,,me,me,me,me\nbodyparts,,,snout,snout,tip,tip\ncoords,,,x,y,x,y\nlabeled-data,run,a.png,1,2,,\n"
)


@pytest.fixture
def mice(tmp_path):
    picture(tmp_path / "labeled-data/run/a.png")
    (tmp_path / "config.yaml").write_text("scorer: me\nbodyparts: [snout, tail]")
    (labels := tmp_path / "labeled-data/run/CollectedData_me.csv").write_text(MICE)
    return labels


def test_deeplabcut_leaves_out_an_empty_part_that_was_removed(mice, tmp_path):
    dataset = read(tmp_path / "config.yaml")
    assert (dataset.labelling.names, dataset.train[0].joints) == (("snout", "tail"), {"snout": (1, 2)})


def test_deeplabcut_passes_over_a_column_of_notes(mice):
    mice.write_text(
        MICE.replace("tip\n", "tip,notes\n").replace("y\n", "y,notes\n").replace(",,\n", ",,,blurred")
    )
    assert read(mice).train[0].joints == {"snout": (1, 2)}


def test_deeplabcuts_repeated_rows_count_once_and_must_agree(mice, tmp_path):
    mice.write_text(MICE * 2)
    mice.with_name("CollectedData_other.csv").write_text(MICE.replace("1,2", "3,4"))
    assert [each.joints for each in read(tmp_path).train] == [{"snout": (1, 2)}]
    mice.write_text(MICE + "labeled-data,run,a.png,1,3")
    with pytest.raises(
        sp.FormatError, match=r"a\.png has two different sets of labels, at .*line 4 and .*line 5"
    ):
        read(tmp_path)


@pytest.mark.parametrize("layout", ["fixed", "table"])
def test_deeplabcuts_hdf5(mice, tmp_path, layout):
    pandas = pytest.importorskip("pandas")
    table = pandas.read_csv(mice, header=[0, 1, 2], index_col=[0, 1, 2])
    table.columns.names = ["scorer", "bodyparts", "coords"]
    if layout == "table":  # as older versions wrote it
        table.index = ["labeled-data\\run\\a.png"]
    table.to_hdf(mice.with_suffix(".h5"), key="df_with_missing", format=layout)
    mice.unlink()
    assert [(each.image.name, each.joints) for each in read(tmp_path).train] == [("a.png", {"snout": (1, 2)})]


def test_an_hdf5_file_runs_no_code(tmp_path):
    pytest.importorskip("tables")
    with h5py.File(labels := tmp_path / "CollectedData.h5", "w") as file:
        file.attrs["TITLE"] = np.bytes_(f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.")
    with pytest.raises(sp.FormatError, match=r"pickled os\.mkdir"):
        read(labels)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("name", "module"), [("a.slp", "sleap_io"), ("a.h5", "pandas")])
def test_a_missing_extra_gets_one_line(tmp_path, monkeypatch, slempose, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).touch()
    done = slempose("stats", tmp_path / name)
    assert (done.status, done.err.count("\n")) == (1, 1) and "'animals' extra" in done.err


@pytest.mark.parametrize("embed", [False, True])
def test_sleap_projects_with_their_pictures_beside_or_inside(tmp_path, embed):
    sleap = pytest.importorskip("sleap_io")
    files = [tmp_path / f"old/{number}.png" for number in range(3)]
    for number, file in enumerate(files):
        file.parent.mkdir(exist_ok=True)
        sp.io.images.write_image(file, np.full((8, 12, 3), (200, number, 0), np.uint8))
    skeleton = sleap.Skeleton(["head", "a", "b"], edges=[("head", "a")], symmetries=[("a", "b")])
    points, video = (
        np.array([[1, 2], [3, 4], [np.nan, np.nan]]),
        sleap.Video.from_filename([*map(str, files)]),
    )
    instances = [
        sleap.Instance.from_numpy(points, skeleton, track=sleap.Track("male")),
        sleap.PredictedInstance.from_numpy(points + 5, skeleton, point_scores=np.ones(3), score=1),
    ]
    frames = [sleap.LabeledFrame(video, 2, instances), sleap.LabeledFrame(video, 1, instances[1:])]
    sleap.Labels(frames).save(str(tmp_path / "flies.slp"), embed=embed, verbose=False)
    (tmp_path / "old").rename(tmp_path / ("gone" if embed else "images"))
    dataset = read(tmp_path)
    ((example,), (scene,)) = dataset.train, dataset.scenes
    assert (example.joints, example.track_id, len(scene.extents)) == ({"head": (1, 2), "a": (3, 4)}, 0, 2)
    assert sp.read_image(example.image)[0, 0].tolist() == [200, 2, 0]
    assert (dataset.labelling.links, dataset.labelling.mirror_pairs) == ((("head", "a"),), (("a", "b"),))


def test_real_projects_read_as_their_twins_do(data):
    pytest.importorskip("sleap_io")
    table = data / "animals/mouse_reaching/labeled-data/reachingvideo1/CollectedData_Mackenzie.h5"
    names = read(table).labelling.names
    ours, twin = (
        [each.points(names) for each in read(file).train] for file in (table, table.with_suffix(".csv"))
    )
    np.testing.assert_allclose(ours, twin, atol=1e-6)
    with pytest.warns(sp.SlemposeWarning, match="only a model's predictions"):
        mice = read(data / "animals/mice_pair/proofread.slp")
    assert {each.image for each in mice.train} == {data / "animals/mice_pair/video.mp4"}
    assert (len(mice.scenes), {each.track_id for each in mice.train}) == (96, {0, 1})
