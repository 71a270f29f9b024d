"""Each flow of the page, in Chromium."""

import csv
import re
import threading

import pytest

import slempose as sp
from slempose.io.images import write_image
from slempose.jobs import collection
from slempose.jobs.demo import PICTURES
from tests.scenes import scene, write_scenes
from tests.web.names import FORMULA, MARKUP, ODD_NAMES

expect = pytest.importorskip("playwright.sync_api").expect

GIVE_FILE = """([kind, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], "mine.png"));
    const Kind = kind === "drop" ? DragEvent : ClipboardEvent;
    dispatchEvent(new Kind(kind, {dataTransfer: data, clipboardData: data}));
}"""


def tiles(page):
    return page.locator(".tile:visible")


def state(page):
    return page.locator(".bar + .state:visible")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def expect_hits(page, hits):
    expect(tiles(page).locator(".name")).to_have_text([re.compile(_shown(hit.path.name)) for hit in hits])
    expect(tiles(page).locator(".score")).to_have_text([f"{hit.score:.2f}" for hit in hits])


def _shown(name):
    return re.escape(name).replace("\udcff", ".")


def expect_pictures(page, count):
    loaded = "[...document.querySelectorAll('.tile img')].filter(e => e.checkVisibility() && e.naturalWidth)"
    page.wait_for_function(f"() => {loaded}.length === {count}", polling=100)


def drag(page, element, start, end):
    """Between two places, given as shares of the element's width and height."""
    frame = element.bounding_box()
    for (x, y), press in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(frame["x"] + x * frame["width"], frame["y"] + y * frame["height"])
        press()


def asked(page, name):
    return page.evaluate("name => new URLSearchParams(location.hash.slice(1)).get(name)", name)


def test_browsing_by_folder_and_date(page, site, index):
    page.goto(site)
    expect_pictures(page, len(index))
    expect(page.locator(".grid h2")).to_have_text(["May 2021", "May 2019"])
    page.get_by_role("link", name="italy 2").click()
    expect(tiles(page)).to_have_text(["a.png", "b.png"])
    page.get_by_role("link", name="rome 1").click()
    expect(tiles(page)).to_have_text(["b.png"])
    page.get_by_role("link", name="Pictures").click()
    page.get_by_role("link", name="2021").click()
    expect(tiles(page)).to_have_count(len(index) - 2)
    for typed, answer in [("2019", "later than until"), ("2030", "No picture"), ("soon", "must be a date")]:
        page.locator("#browse [name=since]").fill("2030")
        page.locator("#browse [name=until]").fill(typed)
        page.keyboard.press("Enter")
        expect(state(page)).to_contain_text(answer)


def test_searching_with_a_picture_a_detail_and_feedback(page, site, index):
    page.goto(site)
    page.get_by_role("link", name="Search with italy/a.png").click()
    expect_hits(page, index.search(id="italy/a.png", k=30))
    drag(page, page.locator(".selector image"), (0.25, 0.25), (0.95, 0.95))
    box = [float(value) for value in asked(page, "box").split(",")]
    assert box == pytest.approx([40, 30, 152, 114], abs=1)
    expect_hits(page, hits := index.search(id="italy/a.png", box=box, k=30))
    expect(tiles(page).first).to_contain_text("Verified")
    expect(tiles(page).last).to_contain_text("Lookalike")
    assert float(tiles(page).first.locator(".region").get_attribute("x")) == pytest.approx(20, abs=3)

    button(page, "Mark home/c.png as right").click()
    expect(tiles(page)).to_have_count(len(hits) - 1)
    button(page, "Mark italy/rome/b.png as wrong").click()
    marked = index.search(id="italy/a.png", box=box, like="home/c.png", unlike="italy/rome/b.png", k=30)
    expect_hits(page, marked)
    page.reload()
    expect_hits(page, marked)
    with page.expect_download() as download:
        button(page, "Download CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [float(row["score"]) for row in rows] == pytest.approx([hit.score for hit in marked], abs=1e-5)
    assert {f"'{FORMULA}", MARKUP} <= {row["id"] for row in rows}
    button(page, "Unmark home/c.png").click()
    expect(tiles(page)).to_have_count(len(hits) - 1)
    page.evaluate("history.go(-3)")
    expect_hits(page, hits)


def test_dropping_and_pasting_a_file(page, site, photos):
    page.goto(site)
    expect(state(page)).to_contain_text("pictures")
    for kind, name in [("drop", "italy/rome/b.png"), ("paste", FORMULA)]:
        page.evaluate(GIVE_FILE, [kind, list((photos / name).read_bytes())])
        expect(tiles(page).first).to_have_attribute("aria-label", name)
        expect(page.locator(".query h2")).to_have_text("mine.png")
    page.set_input_files("#file", PICTURES / "astronaut.jpg")
    expect(page.locator(".query h2")).to_have_text("astronaut.jpg")
    button(page, "Show skeletons").click()
    expect(page.get_by_role("img", name="Pose 1")).to_be_visible()
    page.evaluate(GIVE_FILE, ["drop", list(b"no picture")])
    expect(state(page)).to_contain_text("The file is not an image")
    page.reload()
    expect(state(page)).to_contain_text("Drop it again")


def test_a_dropped_file_that_cannot_be_read_is_not_blamed_on_the_server(page, site, tmp_path):
    write_image(file := tmp_path / "mine.png", scene(1))
    page.goto(site)
    page.set_input_files("#file", file)
    expect(state(page)).to_contain_text("hits")
    file.unlink()
    tiles(page).first.locator(".wrong").click()
    expect(state(page)).to_contain_text("The file cannot be read")


def test_a_new_search_leaves_nothing_of_the_last(page, site):
    page.goto(f"{site}#view=search&id=italy/a.png&since=2021")
    expect(page.locator("#search [name=since]")).to_be_visible()
    tiles(page).first.locator("a").click()
    expect(page.locator("#search [name=since]")).to_be_hidden()
    expect(page.locator(".selector")).to_be_visible()
    page.goto(f"{site}#view=pose")
    expect(state(page)).to_contain_text("not an index of poses")
    expect(page.locator(".selector")).to_be_hidden()


def test_a_search_follows_an_index_that_is_being_written(page, serve, tmp_path):
    folder = write_scenes(tmp_path / "new", {"a.png": (1, 0), "b.png": (2, 0), "c.png": (3, 0)})
    index = sp.Index.create(tmp_path / "index", images=folder)
    page.goto(f"{serve(index.path)}#view=search&id=late.png")
    expect(state(page)).to_contain_text("no entry")
    write_image(folder / "late.png", scene(4))
    index.add(folder / "late.png")
    expect(tiles(page)).to_have_count(3)
    expect(page.locator(".selector")).to_be_visible()
    index.remove(["c.png"])
    button(page, "Search what has changed").click()
    expect(tiles(page)).to_have_count(2)
    expect(button(page, "Search what has changed")).to_be_hidden()


def test_odd_names_stay_text(page, site):
    page.goto(f"{site}#order=name")
    expect(tiles(page).filter(has_text=MARKUP)).to_have_count(1)
    for folder in ["50%25 & more?", "caf"][: len(ODD_NAMES) - 2]:
        page.locator(".folders a", has_text=folder).click()
        expect(tiles(page)).to_have_count(1)
        tiles(page).locator("a").click()
        expect(state(page)).to_contain_text("hits")
        expect(page.locator(".selector")).to_be_visible()
        page.get_by_role("link", name="Pictures").click()
    assert page.locator("img[src=x]").count() == 0


def test_the_keyboard_in_a_narrow_window(page, site):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(f"{site}#within=italy")
    expect(tiles(page)).to_have_count(2)
    fits = "document.documentElement.scrollWidth <= innerWidth"
    assert page.evaluate(fits)
    for key in ["Tab", "Enter", "Tab", "Tab", "ArrowRight", "Tab", "Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text("b.png")
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("dialog")).to_contain_text("a.png")
    page.keyboard.press("Escape")
    expect(tiles(page).first.locator("a")).to_be_focused()
    page.keyboard.press("Enter")
    button(page, "Select a box").press("Enter")
    for key in ["ArrowRight", "Shift+ArrowDown", "Enter"]:
        page.keyboard.press(key)
    assert asked(page, "box") == "43,30,123,93"
    expect(state(page)).to_contain_text("hits")
    tiles(page).first.locator(".wrong").press("Enter")
    expect(page.locator(".marks button")).to_have_count(1)
    expect(tiles(page).first.locator(".wrong")).to_be_focused()
    assert page.evaluate(fits)
    assert not re.search(
        r"- (button|link|textbox|combobox|img):?$", page.locator("body").aria_snapshot(), re.M
    )
    page.set_viewport_size({"width": 1000, "height": 700})


def test_duplicates_move_after_asking_and_come_back(page, site, photos):
    page.goto(f"{site}#view=duplicates")
    group = page.get_by_role("group", name="Identical files")
    expect(group.locator(".badge")).to_have_text(["Best copy", "Redundant"])
    expect(group).to_contain_text(re.compile(r"160\D+120\D+\d+\skB\D+2\sMay\s2021"))
    group.get_by_role("button", name="Move 1 copy aside").click()
    button(page, "Cancel").click()
    aside = photos.with_name("photos-duplicates")
    assert not aside.exists()
    group.get_by_role("button", name="Move 1 copy aside").click()
    expect(page.get_by_role("dialog")).to_contain_text(str(aside))
    button(page, "Move").click()
    expect(state(page)).to_contain_text("Moved 1 file")
    assert (aside / "home/copy.png").exists() and not (photos / "home/copy.png").exists()
    page.reload()
    expect(group.locator(".blank")).to_have_text("Moved aside")
    button(page, "Look again").click()
    expect(group).to_be_hidden()
    button(page, "Put everything back").click()
    expect(state(page)).to_have_text("Put back 1 file.")
    assert (photos / "home/copy.png").exists()
    expect(group.locator(".badge")).to_have_text(["Best copy", "Redundant"])


def test_duplicates_on_show_say_when_the_index_has_changed(page, serve, tmp_path):
    folder = write_scenes(tmp_path / "new", {"a.png": (1, 0), "copy.png": (1, 0), "b.png": (2, 0)})
    index = sp.Index.create(tmp_path / "index", images=folder)
    page.goto(f"{serve(index.path)}#view=duplicates")
    expect(state(page)).to_contain_text("1 group")
    index.remove(["b.png"])
    expect(state(page)).to_contain_text(re.compile("1 group.*The index has changed"))


def test_a_shaky_click_does_not_move_a_joint(page, serve, people):
    page.goto(f"{serve(people.path)}#view=pose")
    wrist = page.get_by_label("left wrist")
    frame, place = wrist.bounding_box(), wrist.get_attribute("transform")
    x, y = frame["x"] + frame["width"] / 2 + 4, frame["y"] + frame["height"] / 2
    for label in ["left wrist, left out", "left wrist"]:
        for count in (1, 2):
            page.mouse.move(x, y)
            page.mouse.down(click_count=count)
            page.mouse.move(x + 1, y)
            page.mouse.up(click_count=count)
        expect(wrist).to_have_attribute("aria-label", label)
        expect(wrist).to_have_attribute("transform", place)


def test_poses_by_figure_and_by_person(page, serve, people):
    page.goto(site := serve(people.path))
    page.get_by_role("link", name="Poses").click()
    expect(tiles(page)).to_have_count(len(people))
    expect(tiles(page).filter(has_text="clip.avi").first).to_contain_text("frame 1 at 0:00.2")
    drag(page, page.get_by_label("left wrist"), (0.5, 0.5), (2, -4))
    page.get_by_label("right wrist").press("Enter")
    page.get_by_label("right shoulder").press("Enter")
    pose = page.evaluate("JSON.parse", asked(page, "pose"))
    assert pose["left_wrist"][1] < pose["left_shoulder"][1]
    assert "right_wrist" not in pose and "right_shoulder" in pose
    expect_hits(page, people.search(pose=pose, k=30))
    frame = page.request.get(
        site + tiles(page).filter(has_text="clip.avi").first.locator("img").get_attribute("src")
    )
    assert len(frame.body()) > 5000  # The first frame is black.

    page.set_input_files("#file", two := people["two.png#0"].path)
    expect(page.locator(".person")).to_have_count(sum(each.startswith("two") for each in people.ids))
    button(page, "Pose 2").press("Enter")
    expect(button(page, "Pose 2")).to_have_attribute("aria-pressed", "true")
    expect_hits(page, people.search(two, box=[float(each) for each in asked(page, "box").split(",")], k=30))
    page.get_by_role("link", name="Change this pose").click()
    expect(page.get_by_label("Stick figure")).to_be_visible()
    expect(state(page)).to_contain_text("hits")


def test_a_folder_is_indexed_meanwhile_and_its_files_come_and_go(page, serve, tmp_path, monkeypatch):
    folder = write_scenes(tmp_path / "new", {"a.png": (1, 0), "b.png": (2, 0)})
    (folder / "broken.jpg").write_text("no picture")
    may_go_on, made = threading.Event(), []

    def update_slowly(source, path, *, on_progress, **options):
        def report(done, total):
            on_progress(done, total)
            assert done < 1 or may_go_on.wait(60)

        made.append(path)
        return sp.update_index(source, path, on_progress=report, **options)

    monkeypatch.setattr(collection, "update_index", update_slowly)
    with pytest.warns(sp.SlemposeWarning, match="broken.jpg"):
        page.goto(serve(folder))
        expect(page.get_by_role("progressbar", name="Indexing: 1 of 3 files")).to_be_visible()
        may_go_on.set()
        expect(page.get_by_text("1 file could not be read")).to_be_visible()
    expect_pictures(page, 2)

    (folder / "b.png").unlink()
    write_image(folder / "c.png", scene(3))
    sp.Index.open(made[0]).add(folder / "c.png")
    expect(tiles(page)).to_have_count(3)
    tiles(page).filter(has_text="File has gone").locator("a").click()
    expect(state(page)).to_contain_text("2 hits")


def test_an_empty_folder_says_why_there_is_nothing(page, serve, tmp_path):
    page.goto(serve(tmp_path))
    expect(page.get_by_role("alert")).to_contain_text("holds no images")
    expect(state(page)).to_have_text("There is nothing to show.")


def test_a_long_grid_loads_as_it_scrolls_and_back_returns_there(page, serve, tmp_path, rng):
    page.goto(serve(sp.Index.create(tmp_path / "index", vectors=rng.normal(size=(70, 4))).path))
    expect(tiles(page)).to_have_count(60)
    tiles(page).last.scroll_into_view_if_needed()
    expect(tiles(page)).to_have_count(70)
    (last := page.get_by_role("link", name="Search with 9", exact=True)).click()
    expect(tiles(page)).to_have_count(30)
    button(page, "Show more").click()
    expect(tiles(page)).to_have_count(60)
    page.evaluate("history.go(-2)")
    expect(last).to_be_in_viewport()
