from collections import Counter
from pathlib import Path

import pytest

from slempose.io.folders import matching, walk_files


def make(root, names):
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def walk(root, **options):
    kinds = Counter()
    found = walk_files(root, {".jpg"}, pytest.fail, passed_over=lambda _, k: kinds.update([k]), **options)
    return [str(path.relative_to(root)) for path in found], kinds


def test_what_is_passed_over_is_counted_by_kind(tmp_path):
    make(
        tmp_path, "a.JPG .b.jpg c.dng d.mp4 e.txt @eaDir/a.jpg x/#recycle/a.jpg $RECYCLE.BIN/a.jpg old/a.jpg"
    )
    (tmp_path / "disk").symlink_to("unplugged")
    found, kinds = walk(tmp_path, exclude=matching(["old"], tmp_path))
    assert found == ["a.JPG"]
    assert kinds.pop("thumbnail and bin folders") == 3
    assert kinds == Counter(["hidden", "raw files", "videos", "other files", "excluded", "broken links"])


def test_linked_folders_are_followed_once_and_loops_end(tmp_path):
    make(tmp_path, "photos/real/a.jpg disk/b.jpg beside.jpg")
    links = {"alias": "real", "trip": "../disk", "trip2": "../disk", "up": "..", "../disk/back": "../photos"}
    for name, target in links.items():
        (tmp_path / "photos" / name).symlink_to(target)
    assert walk(tmp_path / "photos") == (["real/a.jpg", "trip/b.jpg"], {"repeated folders": 4})


@pytest.mark.parametrize(
    ("pattern", "fits"),
    [
        *((each, True) for each in ("*.GIF", "raw", "raw/", "2019/r*", "./2019", "/2019/raw/*", "**/raw/*")),
        *((each, False) for each in ("top", "ra", "/raw", "2020/*", "*.jpg")),
    ],
)
def test_patterns_fit_names_or_paths_from_the_root(pattern, fits):
    assert matching([pattern], "top")(Path("top/2019/raw/a.gif")) == fits
