import json
from dataclasses import replace

import pytest

import slempose as sp
from slempose.cli import main
from slempose.evaluation.pose.intervals import Measured
from slempose.jobs import reproduce
from slempose.jobs.reproduce import llps, pose_data, stills
from slempose.jobs.reproduce.table import PaperRow, PaperTable, ReproduceSettings

TABLE = PaperTable(
    title="Two methods",
    source="a paper",
    columns=["right, %", "seconds"],
    rows=[PaperRow("old", [Measured(50, 48, 53), 0.012], [51.5, None]), PaperRow("new", [None, 3.0])],
    differences=["Other data."],
)


@pytest.fixture
def run(monkeypatch, tmp_path):
    """The command, in an empty folder, with TABLE as the result of "buffy"."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(reproduce.TABLES, "buffy", lambda settings: TABLE)
    return lambda name, *more: main(["reproduce", name, "--data", ".", *more])


@pytest.fixture
def settings(monkeypatch, drawn, tmp_path):
    """Every data set is the drawn one, with two test people."""
    for name in ("flic", "buffy"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(
        pose_data, "read_pose_dataset", lambda path: replace(drawn, name=path.name, test=drawn.test[:2])
    )
    return ReproduceSettings(data=tmp_path)


def test_a_column_is_followed_by_its_published_figures():
    assert TABLE.as_text() == (
        ["", "right, %", "published", "seconds"],
        [["old", "50.0 ±2.5", "51.5", "0.012"], ["new", "", "", "3.0"]],
    )


def test_the_command_prints_and_plots(run, capsys):
    assert run("buffy") == 0
    shown = capsys.readouterr().out
    assert all(text in shown for text in ("50.0 ±2.5", "a paper", "- Other data.", "buffy.png"))
    assert sp.read_image("buffy.png").std() > 0
    assert run("buffy", "--json", "--every", "3") == 0  # It replaces its own plot.
    result = json.loads(capsys.readouterr().out)
    assert "one example in 3" in result["title"]
    assert result["rows"][0]["figures"]["right, %"] == {"value": 50, "low": 48, "high": 53, "published": 51.5}


def test_mistakes_are_named_before_the_work(run, capsys, tmp_path):
    (tmp_path / "photo.png").write_bytes(b"\x89PNG of somebody's")
    for arguments, message in [
        (["buffy", "--plot", "photo.png"], "would replace"),
        (["buffy", "--plot", "table.pdf"], "must end in .png"),
        (["pascal"], "needs the pascal data set"),
        (["llps-modes", "--skip-training"], "must first be trained"),
        (["buffy", "--data", "nowhere"], "no such folder"),
    ]:
        assert run(*arguments) == 1 and message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["photo.png"]


def test_the_cascade_removes_more_at_each_level_and_keeps_the_forearms(settings):
    table = reproduce.reproduce("cascade", settings, plot=settings.data / "cascade.png")
    removed = [ours.value for ours, _ in table.column(1)]
    assert removed == sorted(removed) and removed[-1] > 99
    assert table.column(2)[-1] == ((100, 100, 100), 68.4)


def test_llps_as_published_has_none_of_our_additions_and_is_cached(settings, monkeypatch):
    monkeypatch.setattr(llps, "LlpsOptions", lambda options=llps.LlpsOptions: options(modes=2, rounds=1))
    monkeypatch.setattr(
        stills, "_FLIC", {name: stills._FLIC[name] for name in ("llps as published", "mean-pose")}
    )
    cached = replace(settings, cache=settings.data / "cache")
    trained, mean = stills.flic(cached).rows
    assert trained.ours[-1].value > mean.ours[-1].value and trained.published[:2] == (75.5, 57.9)
    monkeypatch.setattr("slempose.pose.methods.llps.cutting_planes.LlpsTrainer.round", None)
    model = llps.as_published(cached)
    assert model.skin_table is None and not any(step.any() for step in model.aligner.regressors)
    assert [row.name for row in stills.flic(replace(settings, train=False)).rows] == ["mean-pose"]


@pytest.mark.parametrize("name", ["flic", "llps-modes", "cps-cues"])
def test_too_thin_a_subset_is_refused_before_any_training(settings, monkeypatch, name):
    monkeypatch.setattr(llps, "read_crops", None)
    with pytest.raises(sp.InputError, match="--every 8 leaves too few"):
        reproduce.reproduce(name, replace(settings, every=8))
