"""Reading users' own labels, and making a skeleton of them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import slempose as sp
from slempose.datasets.pose.sides import with_consistent_sides
from slempose.jobs.job import Job
from slempose.jobs.train import checkpoint_folder, split_examples
from slempose.pose.examples import Example, Labelling
from slempose.pose.training.skeleton_learning import learn_skeleton, mirror_pairs
from slempose.pose.training.validation import measure

CSV = """scorer,Ann,Ann,Ann,Ann,Ann,Ann
bodyparts,snout,snout,left ear,left ear,tail,tail
coords,x,y,x,y,x,y
labeled-data/day1/a.png,1.5,2,,,5,6
labeled-data/day1/b.png,7,8,9,10,,
labeled-data/day1/c.png,,,,,,
"""
JOINTS = [{"snout": (1.5, 2), "tail": (5, 6)}, {"snout": (7, 8), "left ear": (9, 10)}]


@pytest.fixture
def labels(tmp_path):
    folder = tmp_path / "labeled-data/day1"
    folder.mkdir(parents=True)
    for name in ("a.png", "b.png"):
        (folder / name).touch()
    (folder / "CollectedData_Ann.csv").write_text(CSV)
    return folder / "CollectedData_Ann.csv"


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n\r\n"),
        "Labels of day 1\n" + CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        CSV.replace("/", "\\"),
        CSV.replace("labeled-data/day1/", "D:\\old\\place\\"),
        CSV.replace("/", ",")
        .replace("scorer", "scorer,,")
        .replace("parts", "parts,,")
        .replace("rds", "rds,,"),
        CSV.replace("2,,,5", "2,NaN,NaN,5"),
    ],
)
def test_deeplabcut_files_as_people_save_them(labels, text):
    labels.write_text(text, encoding="utf-8", newline="")
    dataset = sp.read_pose_dataset(labels)
    assert [each.joints for each in dataset.train] == JOINTS
    assert [each.image for each in dataset.train] == [labels.parent / "a.png", labels.parent / "b.png"]
    assert dataset.labelling == Labelling(names=("snout", "left ear", "tail"), upright_people=False)


def test_absolute_paths_to_pictures_elsewhere(labels, tmp_path):
    (tmp_path / "moved.csv").write_text(CSV.replace("labeled-data/day1", str(labels.parent)))
    assert sp.read_pose_dataset(tmp_path / "moved.csv").train[1].image == labels.parent / "b.png"


def test_a_project_gives_its_skeleton(labels, tmp_path):
    config = "bodyparts: [tail, snout, left ear]\nskeleton:\n- [snout, tail]\n- [bodypart1, tail]\n"
    (tmp_path / "config.yaml").write_text(config)
    with pytest.warns(sp.SlemposeWarning, match="bodypart1"):
        labelling = sp.read_pose_dataset(tmp_path).labelling
    assert (labelling.names, labelling.links) == (("tail", "snout", "left ear"), (("snout", "tail"),))
    (tmp_path / "config.yaml").write_text("bodyparts: [tail, snout]")
    with pytest.raises(sp.FormatError, match=r"line 5: 'left ear' is not among the joints of .*config.yaml"):
        sp.read_pose_dataset(tmp_path)


def test_the_merged_file_of_a_project_finds_its_pictures_and_skeleton(labels, tmp_path):
    (tmp_path / "config.yaml").write_text("skeleton: [[snout, tail]]")
    (folder := tmp_path / "training-datasets/iteration-0/UnaugmentedDataSet_mice").mkdir(parents=True)
    dataset = sp.read_pose_dataset(shutil.copy(labels, folder))
    assert (dataset.train[1].image, dataset.labelling.links) == (
        labels.parent / "b.png",
        (("snout", "tail"),),
    )


def test_a_project_validates_on_the_same_videos_wherever_it_lies(labels, tmp_path):
    held_out = set()
    for place in ("here", "there", "elsewhere"):
        for day in range(20):
            shutil.copytree(labels.parent, tmp_path / place / f"labeled-data/video{day}")
        held_out.add(frozenset(each.image.parent.name for each in split_examples(tmp_path / place)[1]))
    assert len(held_out) == 1


def test_animals_that_share_a_picture_are_held_out_together(labels):
    header = "individuals,m1,m1,m2,m2\nbodyparts,snout,snout,snout,snout\ncoords,x,y,x,y\n"
    labels.write_text(header + "a.png,1,2,3,4\nb.png,5,6,7,8\n")
    assert [each.image.name for each in split_examples(labels)[1]] == ["b.png"] * 2
    labels.write_text(header + "a.png,1,2,3,4\n")
    assert [len(side) for side in split_examples(labels)] == [1, 1]


def test_each_individual_is_a_subject(labels):
    labels.write_text(
        "scorer,A,A,A,A,A,A\nindividuals,m1,m1,m2,m2,single,single\nbodyparts,snout,snout,snout,snout,lever,lever\n"
        "coords,x,y,x,y,x,y\na.png,1,2,3,4,5,6\nb.png,,,7,8,9,9\n"
    )
    found = [(each.image.name, each.joints) for each in sp.read_pose_dataset(labels).train]
    assert found == [("a.png", {"snout": (1, 2)}), ("a.png", {"snout": (3, 4)}), ("b.png", {"snout": (7, 8)})]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("b.png", "gone.png", "line 5: the picture labeled-data/day1/gone.png is missing"),
        ("7,8", "7,eight", "line 5: 'eight' is not a number"),
        ("5,6", "5,6,7", "line 4: expected at most 7 columns"),
        ("tail,tail", "snout,snout", "line 2: column 6 has no name, or repeats 'snout'"),
        ("tail,tail", "tail,tale", "expected an x and a y for tail"),
        ("coords", "axes", "not DeepLabCut's table"),
    ],
)
def test_a_faulty_entry_is_named(labels, old, new, message):
    labels.write_text(CSV.replace(old, new))
    with pytest.raises(sp.FormatError, match=message):
        sp.read_pose_dataset(labels)


def write_coco(folder, links, category=1):
    """An animal with shoulders, upside down, whose sides must stay as they are labelled."""
    annotation = {"id": 9, "image_id": 1, "category_id": category, "bbox": [1, 2, 30, 40]}
    content = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [
            {"id": 1, "keypoints": ["left_shoulder", "right_shoulder", "tail"], "skeleton": links}
        ],
        "annotations": [annotation | {"keypoints": [3, 4, 2, 20, 4, 1, 0, 0, 0]}],
    }
    (folder / "labels.json").write_text(json.dumps(content))
    return folder / "labels.json"


@pytest.mark.parametrize("link", [[1, 3], [0, 2], ["left_shoulder", "tail"]])
def test_coco_files_of_any_skeleton(tmp_path, link):
    dataset = sp.read_pose_dataset(write_coco(tmp_path, [link]))
    assert dataset.labelling.links == (("left_shoulder", "tail"),) and not dataset.labelling.upright_people
    assert dataset.train[0].joints == {"left_shoulder": (3, 4), "right_shoulder": (20, 4)}
    assert dataset.train[0].extent.tolist() == [1, 2, 31, 42]


def test_unknown_coco_joints_and_missing_pictures_are_named(tmp_path, labels):
    with pytest.raises(sp.FormatError, match="annotation 9 is of category 2"):
        sp.read_pose_dataset(write_coco(tmp_path, [], category=2))
    content = json.loads(write_coco(tmp_path, []).read_text())
    content["annotations"] *= 2
    (tmp_path / "labels.json").write_text(json.dumps(content))
    with pytest.raises(FileNotFoundError, match=r"a\.png"):
        sp.train("fast", tmp_path / "labels.json")
    with pytest.raises(sp.InputError, match="deep and fast learn any skeleton"):
        sp.train("mean-pose", labels)


def write_pictures(path, names, *, files=(), image=None, annotation=None):
    """A COCO file with an animal in each of `names`, and `files` of 64 x 48 pixels beside it."""
    for file in (path, *(path.parent / file for file in files)):
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (64, 48)).save(file, "PNG")
    subject = {"category_id": 1, "keypoints": [3, 4, 2, 20, 4, 2]} | (annotation or {})
    content = {
        "images": [{"id": i, "file_name": name} | (image or {}) for i, name in enumerate(names)],
        "categories": [{"id": 1, "keypoints": ["snout", "tail"]}],
        "annotations": [subject | {"image_id": i} for i in range(len(names))],
    }
    path.write_text(json.dumps(content))
    return path


@pytest.mark.parametrize("name", ["images\\a.png", "C:\\ann\\a.png", "/data/a.png", "../../upload/1/a.png"])
def test_coco_files_from_another_machine(tmp_path, name):
    labels = write_pictures(tmp_path / "result.json", [name], files=["images/a.png"])
    assert sp.read_pose_dataset(labels).train[0].image == tmp_path / "images/a.png"


@pytest.mark.parametrize("names", [["/day1/a.png", "/day2/a.png"], ["day1/a.png"]])
def test_a_missing_picture_is_not_taken_for_its_namesake(tmp_path, names):
    labels = write_pictures(tmp_path / "result.json", names, files=["images/a.png"])
    assert not any(each.image.exists() for each in sp.read_pose_dataset(labels).train)


def test_a_picture_of_another_size_than_was_labelled_is_named(tmp_path, recwarn):
    labels = tmp_path / "a.json"
    sp.read_pose_dataset(
        write_pictures(labels, ["a.png"], files=["a.png"], image={"width": 64, "height": 48})
    )
    assert not recwarn
    with pytest.raises(sp.FormatError, match=r"labels 48 x 64 pixels, but .*a\.png has 64 x 48"):
        sp.read_pose_dataset(write_pictures(labels, ["a.png"], image={"width": 48, "height": 64}))


def test_test_pictures_in_a_training_file_are_named(tmp_path, recwarn):
    write_pictures(tmp_path / "annotations/train.json", ["a.png"], files=["../images/a.png"])
    write_pictures(tmp_path / "annotations/val.json", ["b.png"], files=["../images/b.png"])
    assert [each.image for each in sp.read_pose_dataset(tmp_path).test] == [tmp_path / "images/b.png"]
    assert not recwarn
    write_pictures(tmp_path / "annotations/trainval.json", ["a.png", "b.png"])
    with pytest.warns(sp.SlemposeWarning, match=r"also in a training file, .*b\.png"):
        assert [each.image.name for each in sp.read_pose_dataset(tmp_path).train] == ["a.png"]


def test_roboflows_copies_of_a_picture_are_held_out_together(tmp_path):
    names = [f"{picture}_png.rf.{copy}f3.png" for copy in range(3) for picture in range(10)]
    _, validation = split_examples(write_pictures(tmp_path / "a.json", names, files=names))
    assert len(validation) == 3 and len({each.image.name[0] for each in validation}) == 1


def test_null_is_no_video_and_no_track(tmp_path):
    nulls = {"image": {"video_id": None, "frame_id": 0}, "annotation": {"track_id": None}}
    dataset = sp.read_pose_dataset(write_pictures(tmp_path / "a.json", ["a.png", "b.png"], **nulls))
    assert [(each.group, each.track_id) for each in dataset.train] == [("a.png", 0), ("b.png", 0)]


@pytest.fixture
def backs(tmp_path):
    """People seen from behind, without hips."""
    names = [f"{side}_{joint}" for side in ("left", "right") for joint in ("shoulder", "elbow", "wrist")]
    keypoints = [value for x in (20, 40) for y in (20, 35, 50) for value in (x, y, 2)]
    Image.new("RGB", (64, 64)).save(tmp_path / "a.png")
    content = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 1, "keypoints": names}],
        "annotations": [{"image_id": 1, "category_id": 1, "keypoints": keypoints}] * 4,
    }
    (tmp_path / "backs.json").write_text(json.dumps(content))
    return tmp_path / "backs.json"


def test_networks_learn_sides_as_they_are_labelled(backs):
    example = with_consistent_sides(sp.read_pose_dataset(backs)).train[0]
    assert example.own_points(["left_wrist"]).tolist() == [[20, 50]]


def test_people_without_hips_still_have_a_size(backs):
    errors = measure(sp.load_model("mean-pose"), sp.read_pose_dataset(backs).train)[1]
    assert np.isfinite(errors[:, 1:]).all()


def test_training_never_replaces_the_labels(backs):
    before = backs.read_text()
    with pytest.raises(sp.InputError, match="is not a model"):
        sp.train("fast", backs, out=backs)
    assert backs.read_text() == before


def test_a_failed_run_leaves_a_folder_only_if_it_can_resume(tmp_path):
    with pytest.raises(KeyboardInterrupt), Job() as job, checkpoint_folder(job, tmp_path / "m", "recipe"):
        raise KeyboardInterrupt
    assert not any(tmp_path.iterdir())
    with (
        pytest.raises(KeyboardInterrupt),
        Job() as job,
        checkpoint_folder(job, tmp_path / "m", "recipe") as folder,
    ):
        (folder / "progress").touch()
        raise KeyboardInterrupt
    assert (folder / "progress").exists()


def test_sides_are_recognised_in_the_usual_spellings():
    pairs = [("leftear", "rightear"), ("L_paw", "R_paw"), ("eyeL", "eyeR"), ("hind.l", "hind.r")]
    pairs += [("LHip", "RHip"), ("Front Left", "Front Right"), ("FL_paw", "FR_paw"), ("paw1LH", "paw1RH")]
    pairs += [("hl", "hr"), ("Left_hock", "right_hock")]
    pairs += [("left_eye_left", "right_eye_right"), ("left_eye_right", "right_eye_left")]
    alone = ["tail", "left wing", "label"]
    assert mirror_pairs([name for pair in pairs for name in pair] + alone) == tuple(pairs)


def snakes(random, names):
    turns = np.cumsum(random.normal(0, 0.6, (80, len(names))), axis=1)
    bodies = np.cumsum(10 * np.stack([np.cos(turns), np.sin(turns)], axis=-1), axis=1)
    return [Example(image=None, box=None, joints=dict(zip(names, body, strict=True))) for body in bodies]


def links_of(skeleton):
    pairs = zip(skeleton.names, skeleton.parents, strict=True)
    return {"".join(sorted(name + skeleton.names[parent])) for name, parent in pairs if parent >= 0}


def test_the_tree_is_learnt_or_cut_from_the_files_links(rng):
    examples, shuffled = snakes(rng, "abcde"), tuple("cadeb")
    learnt = learn_skeleton(Labelling(names=shuffled, upright_people=False), examples)
    assert links_of(learnt) == {"ab", "bc", "cd", "de"} and learnt.size_joints is None
    cycle_and_more = (("a", "b"), ("b", "c"), ("a", "c"), ("c", "e"))
    given = learn_skeleton(Labelling(names=shuffled, links=cycle_and_more, upright_people=False), examples)
    assert links_of(given) - {"cd", "de"} == {"ab", "bc", "ce"}


def test_a_side_without_its_twin_forbids_mirror_images(rng):
    names = ("left_ear", "right_ear", "bright spot", "leftPaw")
    examples = snakes(rng, names)
    assert learn_skeleton(Labelling(names=names[:3]), examples).mirror_pairs == (names[:2],)
    with pytest.warns(sp.SlemposeWarning, match="twin of leftPaw"):
        assert learn_skeleton(Labelling(names=names), examples).mirror_pairs == ()


def test_a_joint_that_is_never_labelled_is_left_out(rng):
    with pytest.warns(sp.SlemposeWarning, match="label for z"):
        assert learn_skeleton(Labelling(names=tuple("azb")), snakes(rng, "ab")).names == ("a", "b")


def test_hips_and_eyes_follow_arms_that_were_exchanged():
    xs = {
        "left_shoulder": 9,
        "right_shoulder": 1,
        "left_hip": 2,
        "right_hip": 8,
        "left_eye": 4,
        "right_eye": 6,
    }
    back = sp.Example(
        image=Path("back.png"), box=np.zeros(4), joints={name: (x, 0) for name, x in xs.items()}
    )
    dataset = with_consistent_sides(sp.PoseDataset(name="films", train=[back], test=[], sides="arms"))
    assert [dataset.train[0].joints[f"left_{kind}"][0] for kind in ("shoulder", "hip", "eye")] == [9, 8, 6]
