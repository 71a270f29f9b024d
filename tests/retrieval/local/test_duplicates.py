import json
import os
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

import slempose as sp
from slempose.search.duplicates import links
from tests.retrieval.local.photos import indexed, photo, save


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "photos"


def listed(groups):
    return [(group.kind, [member.id for member in group]) for group in groups]


def page(seed, total="1250"):
    image, rng = Image.new("L", (310, 440), 255), np.random.default_rng(seed)
    lines = [" ".join("".join(rng.choice(list("abdeiklmnoru"), 5)) for _ in range(7)) for _ in range(20)]
    ImageDraw.Draw(image).text((20, 20), "\n".join([*lines, f"total {total}"]), 0, ImageFont.load_default(13))
    return image


def test_pages_that_differ_even_by_a_number_are_no_copies(folder):
    pages = {
        "1.png": page(1),
        "1 copy.png": page(1),
        "2.png": page(2),
        "3.png": page(3),
        "3b.png": page(3, "1790"),
    }
    save(folder, pages | {"2 small.jpg": page(2).resize((200, 284))})
    os.utime(folder / "1.png", (0, 1000))
    assert listed(indexed(folder).duplicates()) == [
        ("bytes", ["1.png", "1 copy.png"]),
        ("picture", ["2.png", "2 small.jpg"]),
    ]


def screenshot(size, text):
    image = Image.new("RGB", size, "white")
    image.paste(photo("coffee").resize((size[0] // 2, size[1] // 2)), (40, 40))
    ImageDraw.Draw(image).text((40, size[1] - 60), text, "black", ImageFont.load_default(11))
    return image


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_screenshots_that_differ_by_a_digit_are_no_copies(folder, suffix):
    save(folder, {f"{total}.{suffix}": screenshot((800, 600), f"total {total}") for total in (136, 138)})
    assert indexed(folder).duplicates() == []


def test_a_reduced_screenshot_is_a_copy_only_if_its_small_print_is_the_same(folder):
    ours, other = (screenshot((2400, 1500), text) for text in ("pay Anna", "pay Emma"))
    index = indexed(
        save(folder, {"a.png": ours, "b.jpg": ours.resize((1920, 1200)), "c.jpg": other.resize((1920, 1200))})
    )
    assert listed(index.duplicates()) == [("picture", ["a.png", "b.jpg"])]


def test_every_frame_of_a_long_animation_counts(folder):
    frames = [photo("coins", 64).rotate(turn) for turn in range(0, 180, 3)]
    folder.mkdir()
    for name, odd in {"a.gif": None, "b.gif": 2, "c.png": None}.items():
        first, *rest = (ImageOps.invert(each) if place == odd else each for place, each in enumerate(frames))
        first.save(folder / name, save_all=True, append_images=rest, duration=40)
    assert [sorted(ids) for _, ids in listed(indexed(folder).duplicates())] == [["a.gif", "c.png"]]


@pytest.mark.parametrize("extra", ["date", "place", "transparency"])
def test_an_export_does_not_replace_a_file_that_has_more_than_its_colours(folder, extra):
    plain, exif = photo("coffee").copy(), Image.Exif()
    plain.paste("white", (0, 0, 30, 30))
    original = plain.convert("RGBA")
    if extra == "date":
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2020:01:01 12:00:00"
    elif extra == "place":
        exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (48.0, 51.0, 0.0)
    else:
        original.paste((0, 0, 0, 0), (0, 0, 30, 30))
    index = indexed(save(save(folder, {"original.webp": original}, exif=exif), {"export.bmp": plain}))
    assert [(each.id, each.redundant) for each in index.duplicates()[0]] == [
        ("original.webp", False),
        ("export.bmp", True),
    ]
    index.add(save(folder, {"enlarged.jpg": plain.resize((360, 240))}))
    assert {each.id for each in index.duplicates()[0] if each.redundant} == {"export.bmp"}


@pytest.mark.filterwarnings("ignore:.*no features")
@pytest.mark.parametrize("blank_start", [False, True])
def test_animations_must_be_alike_all_through(folder, blank_start):
    start = Image.new("RGB", (128, 96)) if blank_start else photo("coins").resize((128, 96))
    save(folder, {"still.png": start})
    for name, subject, size in [
        ("cat.gif", "cat", 1),
        ("coffee.gif", "coffee", 1),
        ("cat.webp", "cat", 0.75),
    ]:
        frames = [
            each.resize((int(128 * size), int(96 * size)))
            for each in (start, photo(subject), photo("rocket"))
        ]
        frames[0].save(folder / name, save_all=True, append_images=frames[1:], duration=200, quality=95)
    assert listed(indexed(folder).duplicates()) == [("picture", ["cat.gif", "cat.webp"])]


@pytest.mark.parametrize("local_features", [True, False])
def test_many_copies_in_two_qualities_are_one_group(folder, local_features):
    for number in range(70):  # The comment gives every file bytes of its own.
        save(
            folder, {f"{number}.jpg": photo("coffee", 64)}, quality=(90, 60)[number % 2], comment=str(number)
        )
    (group,) = indexed(folder, local_features=local_features).duplicates()
    assert (group.kind, len(group)) == ("picture", 70)


def test_altered_copies_are_one_group_led_by_the_original(folder, slempose, tmp_path):
    original = photo("coffee")
    copies = {
        "90.jpg": original.rotate(90, expand=True),
        "180.jpg": original.rotate(180),
        "tilted.jpg": original.rotate(10, Image.Resampling.BICUBIC, expand=True, fillcolor="white"),
        "letterbox.jpg": ImageOps.pad(original, (240, 240)),
        "mirror.jpg": ImageOps.mirror(original),
        "half.jpg": original.reduce(2),
        "enlarged crop.jpg": original.crop((20, 20, 215, 150)).resize(original.size),
        "darker.jpg": ImageEnhance.Brightness(original).enhance(0.7),
    }
    index = indexed(
        save(save(folder, copies | {"cat.jpg": photo("cat")}), {"original.jpg": original}, quality=95)
    )
    result = slempose("duplicates", index.path, "--json", "--sheet", tmp_path / "same.png")
    ((best, *others),) = json.loads(result.out)["groups"]
    size = (folder / "original.jpg").stat().st_size
    expected = {"id": "original.jpg", "kind": "picture", "width": 240, "bytes": size, "redundant": False}
    assert {name: best[name] for name in expected} == expected
    assert {each["id"]: each["redundant"] for each in others} == {
        name: name != "darker.jpg" for name in copies
    }
    assert Image.open(tmp_path / "same.png").width > 1000
    header, first = slempose("duplicates", index.path).out.splitlines()[:2]
    assert header.split() == ["group", "kind", "copy", "score", "pixels", "bytes", "date", "id"]
    assert first.split() == [
        "1",
        "same",
        "picture",
        "best",
        "1.000",
        "240x160",
        f"{size:,}",
        best["date"][:10],
        "original.jpg",
    ]


def test_among_equally_good_copies_the_oldest_is_best(folder):
    save(folder, {f"{turn}.jpg": photo("coffee", 128).rotate(turn, expand=True) for turn in (0, 90, 180)})
    smallest = min(folder.iterdir(), key=lambda path: path.stat().st_size)
    os.utime(smallest, (0, 1000))
    assert indexed(folder).duplicates()[0][0].id == smallest.name


def test_a_copy_that_shows_more_than_the_best_is_not_redundant(folder):
    whole = photo("astronaut", 400)
    (group,) = indexed(
        save(folder, {"thumbnail.png": whole.reduce(2), "crop.png": whole.crop((40, 0, 340, 300))})
    ).duplicates()
    assert [(member.id, member.redundant) for member in group] == [
        ("crop.png", False),
        ("thumbnail.png", False),
    ]


def test_shots_from_a_camera_that_moved_or_at_another_time_are_kept(folder):
    scene, exif = photo("coffee"), Image.Exif()
    save(
        folder,
        {"left.png": photo("cat").crop((0, 0, 220, 150)), "right.png": photo("cat").crop((15, 0, 235, 150))},
    )
    for second in (1, 2):
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2020:01:01 12:00:0{second}"
        save(folder, {f"{second}.jpg": scene}, exif=exif)
    (group,) = indexed(folder).duplicates()
    assert {member.id: member.redundant for member in group} == {"1.jpg": False, "2.jpg": False}


def test_second_shots_and_edits_are_listed_only_on_request(folder):
    original = photo("astronaut")
    moved = original.copy()
    moved.paste(original.crop((80, 30, 130, 80)), (86, 32))
    pictures = {
        "a.png": original,
        "moved.png": moved,
        "grey.png": original.convert("L"),
        "cat.png": photo("cat"),
    }
    index = indexed(save(folder, pictures | {"detail.png": original.crop((70, 20, 150, 100))}))
    assert index.duplicates() == []
    (group,) = index.duplicates(similar=True)
    assert (group.kind, {member.id for member in group}) == (
        "similar",
        {"a.png", "moved.png", "grey.png", "detail.png"},
    )
    assert not any(member.redundant for member in group)
    assert [len(group) for group in index.duplicates(threshold=0.8)] == [3]


@pytest.mark.filterwarnings("ignore:.*no features")
def test_blank_and_nearly_blank_pictures_are_copies_only_by_their_bytes(folder, rng):
    nights = np.zeros((2, 90, 120), np.uint8)
    nights[rng.random(nights.shape) < 0.002] = 60
    blanks = {name: Image.new("RGB", (40, 30), "white") for name in ("a.png", "b.png", "c.bmp")}
    index = indexed(save(folder, blanks | {f"night {i}.png": Image.fromarray(nights[i]) for i in (0, 1)}))
    assert listed(index.duplicates()) == [("bytes", ["a.png", "b.png"])]


def overwrite_unnoticed(path):
    status = path.stat()
    path.write_bytes(path.read_bytes()[:-3] + b"\0\xff\xd9")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    ("quality", "spoil"),  # At 75 the two files have the same bytes.
    [
        (75, lambda path: path.unlink()),
        (75, lambda path: path.write_bytes(b"")),
        (50, lambda path: photo("rocket").save(path)),
        (75, overwrite_unnoticed),
        (50, overwrite_unnoticed),
        (75, lambda path: (path.unlink(), path.parent.rename(path.parent.with_name("renamed")))),
        (75, lambda path: (path.unlink(), path.symlink_to("b.jpg"))),
    ],
)
def test_a_group_holds_only_files_that_are_there_and_unchanged(folder, spoil, quality):
    index = indexed(
        save(save(folder, {"a.jpg": photo("cat", 96)}), {"b.jpg": photo("cat", 96)}, quality=quality)
    )
    os.utime(folder / "b.jpg", (0, 1000))
    assert len(index.duplicates()) == 1
    spoil(folder / "a.jpg")
    assert index.duplicates() == index.duplicates(threshold=0.5) == []


def test_the_command_counts_the_files_that_it_left_out(folder, slempose):
    index = indexed(save(folder, {"a.jpg": photo("cat", 96), "b.jpg": photo("cat", 96)}))
    shutil.rmtree(folder)
    status, out, err = slempose("duplicates", index.path)
    assert (status, out) == (0, "no duplicates\n")
    assert "left out 2 files" in err


def test_pictures_without_files_are_grouped_by_score(tmp_path):
    pictures = [photo("cat", 96), photo("rocket", 96), photo("cat", 96)]
    index = sp.Index.create(tmp_path / "index", images=pictures, ids=["a", "b", "c"])
    assert listed(index.duplicates()) == [("similar", ["a", "c"])]


def test_a_page_is_not_redundant_unless_its_whole_file_is(folder):
    save(folder, {"cat.png": photo("cat", 128)})
    photo("cat", 96).save(folder / "scan.tif", save_all=True, append_images=[photo("rocket", 96)])
    (group,) = indexed(folder).duplicates()
    assert [(member.id, member.redundant) for member in group] == [("cat.png", False), ("scan.tif@0", False)]


def test_crowds_of_equal_vectors_stay_linked_to_each_other(tmp_path, rng):
    rows = np.repeat(rng.normal(size=64) + 0.1 * rng.normal(size=(3, 64)), 40, axis=0)
    index = sp.Index.create(tmp_path / "index", vectors=np.vstack([rows, rng.normal(size=(50, 64))]))
    assert listed(index.duplicates()) == [("similar", list(range(120)))]


def test_many_vectors_are_grouped_without_scoring_all_pairs(tmp_path, rng, monkeypatch):
    def scores_taken(count):
        rows = rng.normal(size=(count, 48))
        rows[-100:] = rows[:100] + 0.2 * rng.normal(size=(100, 48))
        taken.clear()
        groups = sp.Index.create(tmp_path / str(count), vectors=rows).duplicates()
        assert listed(groups) == [("similar", [row, count - 100 + row]) for row in range(100)]
        return sum(taken)

    taken, scan = [], links.scan
    monkeypatch.setattr(
        links, "scan", lambda *given: taken.append(len(given[1]) * len(given[2].vectors)) or scan(*given)
    )
    assert scores_taken(16_400) < 10 * scores_taken(4100)
