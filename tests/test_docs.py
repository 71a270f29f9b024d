"""The manual's examples.

Blocks marked `python`, and the `slempose` lines of blocks marked `sh`, run in order in a scratch folder.
Blocks marked `py` and `console` need a download, a cluster or long training, so they are only parsed.
Every page is found by itself. Its folder holds `photo.jpg`, `query.jpg`, `photos/` and `clip.mp4`, and each
file of `MADE_UP` that the page names.
"""

import ast
import inspect
import json
import operator
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import slempose as sp
from slempose.io.video import VideoWriter
from slempose.jobs.demo import PICTURES
from tests import pose_sets
from tests.commands import find_command, flags_of
from tests.scenes import write_scenes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EVERY_PAGE = [
    *PAGES,
    *ROOT.glob("CONTRIBUTING.md"),
    *ROOT.glob("bench/*.md"),
    *ROOT.glob("python/**/*.md"),
]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if language in languages]


def commands(code):
    lines = (line.removeprefix("$ ") for line in code.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("slempose ")]


def by_name(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


def boxed_frames(folder):
    for number in range(2):
        pose_sets.picture(folder / f"{number}.png")
    (folder / "torsoboxes.txt").write_text("40 40 80 80\n" * 2)


def predictions(path):
    entry = {"image_id": "film-2.jpg", "keypoints": pose_sets.coco_keypoints(pose_sets.person(2), 0.9)}
    path.write_text(json.dumps([entry]))


def holidays(folder):
    write_scenes(folder, {f"100{group}0{view}.jpg": (group, view) for group in (0, 1) for view in (0, 1)})


# Tiny stand-ins, made for the pages that name them.
MADE_UP = {
    "holidays/": holidays,
    "data/flic": pose_sets.flic,
    "data/videopose2_clip": boxed_frames,
    "theirs.json": predictions,
}


@pytest.fixture
def scratch(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for name in ("astronaut", "bricks", "cat", "coffee", "photographer", "rocket"):
        shutil.copy(PICTURES / f"{name}.jpg", "photos")
    shutil.copy(PICTURES / "astronaut.jpg", "photo.jpg")
    shutil.copy(PICTURES / "astronaut.jpg", "query.jpg")
    with VideoWriter("clip.mp4", 25) as writer:
        for shift in range(4):
            writer.write(np.roll(sp.read_image("photo.jpg"), 3 * shift, axis=1))
    for name, make in MADE_UP.items():
        if name in page.read_text("utf-8"):
            make(Path(name))


@by_name([page for page in PAGES if blocks(page, "python", "sh")])
def test_examples_run(page, scratch, slempose):
    namespace = {}
    for language, code in blocks(page, "python", "sh"):
        if language == "python":
            try:
                exec(compile(code, f"an example in {page.name}", "exec"), namespace)
            except sp.MissingExtraError as error:
                pytest.skip(str(error))
            continue
        for arguments in commands(code):
            finished = slempose(*arguments)
            if "extra: run pip install" in finished.err:
                pytest.skip(finished.err)
            assert finished.status == 0, (arguments, finished.err)


@by_name([page for page in PAGES if blocks(page, "py", "console")])
def test_longer_examples_use_real_names_and_flags(page):
    for _, code in blocks(page, "console"):
        for arguments in commands(code):
            command, rest = find_command(arguments)
            command.make_context(command.name, rest).close()
    for _, code in blocks(page, "py"):
        for call in ast.walk(ast.parse(code)):
            if isinstance(call, ast.Call) and re.fullmatch(r"sp(\.\w+)+", name := ast.unparse(call.func)):
                keywords = {keyword.arg: None for keyword in call.keywords if keyword.arg}
                inspect.signature(eval(name)).bind(*call.args, **keywords)


@by_name(EVERY_PAGE)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@by_name(EVERY_PAGE)
def test_the_benchmarks_and_names_in_the_text_exist(page):
    text = page.read_text("utf-8")
    scripts = [f"bench/{name}.py" for name in re.findall(r"-m bench\.(\w+)", text)]
    for path in scripts + re.findall(r"\b(?:bench|tests)/[a-z_/]+\.py", text):
        assert (ROOT / path).exists(), path
    for name in re.findall(r"\bsp\.([\w.]*\w)", text):
        assert name.partition(".")[0] in sp.__all__, name
        operator.attrgetter(name)(sp)


@pytest.fixture(scope="module")
def known_flags():
    """The command's, and those of the benchmarks' scripts."""
    scripts = "".join(script.read_text("utf-8") for script in ROOT.glob("bench/**/*.py"))
    return flags_of() | set(re.findall(r"--[a-z-]+", scripts))


@by_name(PAGES)
def test_the_flags_in_the_text_exist(page, known_flags):
    assert set(re.findall(r"`(--[a-z][a-z-]*)", page.read_text("utf-8"))) <= known_flags
