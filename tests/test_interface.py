from tests.interface import facts, recorded


def test_nothing_released_has_changed():
    assert sorted(recorded() - facts()) == []


def test_additions_are_recorded():
    assert sorted(facts() - recorded()) == [], "run python -m tests.interface if these are meant to be public"
