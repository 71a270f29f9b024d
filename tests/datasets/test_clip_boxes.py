import numpy as np
import pytest

from slempose import FormatError
from slempose.datasets.pose.clip_boxes import read_clip_boxes

BOX, NOBODY = [80, 130, 200, 280], [np.nan] * 4


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "boxes.csv").write_text(text)
        return read_clip_boxes(tmp_path / "boxes.csv")

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        "bb_left,bb_top,bb_width,bb_height\n80,130,120,150",
        "y0,x0,y1,x1\n130,80,280,200",
        "x_center;y_center;W;H\n140,0;205;120;150",
        "# left top width height\n80,130,120,150",
        "# boxes of my clip\n80 130 200 280",
        "Torso boxes of the first clip\n80 130 200 280",
        "# boxes, drawn by me, today\n80,130,200,280",
        "Boxes of clip 7\n80 130 200 280",
        "bbox_x_min,bbox_y_min,bbox_x_max,bbox_y_max\n80,130,200,280",
        "# columns: left top width height\n80 130 120 150",
        "80 130 200 280\n# 81 130 200 280",
        "#81,130,200,280\n80,130,200,280",
        ",x1,y1,x2,y2\n0,80,130,200,280",
    ],
)
def test_the_header_decides_what_the_columns_mean(read, text):
    assert read(text).tolist() == [[BOX]]


def test_empty_cells_keep_their_place(read):
    boxes = read("\t\t\t\t80\t130\t200\t280\n80\t130\t200\t280\t\t\t\t\n")
    np.testing.assert_array_equal(boxes, [[NOBODY, BOX], [BOX, NOBODY]])


@pytest.mark.parametrize("header", ["", "x1,y1,x2,y2\n"])
@pytest.mark.parametrize("separator", ", ")
@pytest.mark.parametrize("missing", ["NA", "nan", "#N/A", "None"])
def test_a_frame_without_subjects_is_no_title(read, header, separator, missing):
    empty = ",".join([missing] * 4)
    boxes = read(f"{header}{empty}\n80,130,200,280\n{empty}\n".replace(",", separator))
    np.testing.assert_array_equal(boxes, [[NOBODY], [BOX], [NOBODY]])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("# x,y,w,h\n80,130,120,150", "line 1: x and y may be a corner or the centre"),
        ("# xywh\n80 130 220 250", "line 1: x and y may be"),
        ("# bbox_x bbox_y bbox_w bbox_h\n80 130 220 250", "line 1: x and y may be"),
        ("0,1,2,3\n80,130,200,280", "line 1: it may be a header"),
        ("-,-,-,-\n80,130,200,280", "line 1, column 1"),
        ("NA\n80 130 200 280", "line 1: 1 columns"),
        ("links,oben,breite,tiefe\n80,130,120,150", "line 1: cannot tell a box"),
        ("frame,x1,y1,x2,y2\n5,80,130,200,280", "line 1: cannot tell a box"),
        ("1,2,30,40\n#N/A,2,30,40", "line 2: a box lacks"),
        ("1,2,30,40\n1,2,30", "line 2: 3 columns"),
        ("x1,y1,x2,y2\n,,,\n1,2,30,40", "line 2: the row is empty"),
        ("1,2,30,40\n,,,\n1,2,30,40", "line 2: the row is empty"),
        ("x1,y1,x2,y2", "no rows of numbers"),
    ],
)
def test_bad_boxes_name_the_line(read, text, problem):
    with pytest.raises(FormatError, match=problem):
        read(text)
