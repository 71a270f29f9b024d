import pytest

from slempose import FormatError
from slempose.io.text import read_json, read_rows


@pytest.mark.parametrize(
    "content",
    [
        "1 2.5\n3 -4e0",
        "\ufeff1,2.5\r\n\r\n3, -4\r\n",
        "1;2.5;\r;;\r3;-4;\r",
        '"1"\t"2.5"\n# a comment, with a comma\n3\t-4\t\n',
        "   1    2.5 \n 3 \t -4\n",
        "Boxes of clip 7\nx y\n1 2.5\n3 -4\n",
    ],
)
def test_rows_as_people_save_them(tmp_path, content):
    (tmp_path / "a").write_bytes(content.encode())
    assert [row.numbers(2) for row in read_rows(tmp_path / "a") if not row.is_title] == [[1, 2.5], [3, -4]]


def test_a_name_may_hold_another_separator(tmp_path):
    (tmp_path / "a").write_text("a;b.png,1,2,3\nc,d.png;1;2;3")
    assert [row.fields[0] for row in read_rows(tmp_path / "a")] == ["a;b.png", "c,d.png"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"1 2\n\n1,5;2,5\n", "line 3: '1,5' is not a number"),
        (b"1 2\n1,5 2,5\n", "line 2: '5 2' is not a number"),
        (b"1 2 3\n", "line 1: expected 2 numbers, found 3"),
        (b"1 nan\n", "line 1: 'nan' is not a finite"),
        (b"1 2\ncaf\xe9\n", "line 2: not UTF-8"),
    ],
)
def test_mistakes_name_the_line(tmp_path, content, problem):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(FormatError, match=problem):
        [row.numbers(2) for row in read_rows(tmp_path / "a")]


@pytest.mark.parametrize(
    ("content", "problem"),
    [("[1,\n]]", "line "), ("1" * 5000, "digits")],
    ids=["syntax", "digits"],
)
def test_bad_json(tmp_path, content, problem):
    (tmp_path / "a").write_text(content)
    with pytest.raises(FormatError, match=problem):
        read_json(tmp_path / "a")
