import cv2
import numpy as np
import pytest

from slempose import InputError
from slempose.io.boxes import check_boxes
from slempose.pose.boxes import overlaps, to_torso
from slempose.pose.crop import CropRegion


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [
        ([[1, 2, 3]], "shape"),
        ([["a", 0, 5, 5]], "four numbers"),
        ([[0, 0, np.nan, 5]], "NaN"),
        ([[50, 50, 20, 20]], "not a width and height"),
        ([[300, 0, 340, 60]], "outside the 200 x 100 image"),
        ([[0, 0, 1e9, 1e9]], "far larger"),
    ],
)
def test_bad_boxes_name_the_cause(boxes, cause):
    with pytest.raises(InputError, match=cause):
        check_boxes(boxes, (100, 200, 3))


def test_one_box_and_no_boxes_need_no_nesting():
    assert check_boxes([-5, 0, 20, 30], (100, 200)).shape == (1, 4)
    assert check_boxes([], (100, 200)).shape == (0, 4)


@pytest.mark.parametrize("kind", ["upper_body", "person"])
def test_other_boxes_give_a_narrower_torso_below_the_head(kind):
    (x1, y1, x2, _), *_ = to_torso(np.array([[100.0, 50, 200, 300]]), kind)
    assert 100 < x1 < x2 < 200 and x1 + x2 == 300 and y1 > 100


def test_overlap_is_intersection_over_union():
    boxes = np.array([[0.0, 0, 2, 2], [1, 0, 3, 2], [5, 5, 6, 6]])
    np.testing.assert_allclose(overlaps(boxes[:1], boxes), [[1, 1 / 3, 0]])


@pytest.mark.parametrize(("width", "mirrored", "turn"), [(30, False, 0), (150, True, 0), (333, False, 0.5)])
def test_a_spot_in_the_picture_is_where_the_crop_says(width, mirrored, turn):
    spot = np.array([407.0, 311.0])
    y, x = np.mgrid[:700, :900]
    glow = 255 * np.exp(-((x - spot[0]) ** 2 + (y - spot[1]) ** 2) / (0.15 * width) ** 2)
    image = cv2.cvtColor(glow.round().astype(np.uint8), cv2.COLOR_GRAY2RGB)
    box = np.array([400 - width / 2, 300, 400 + width / 2, 300 + width])
    crop = CropRegion(1.5, 1, 2).crop(image, box, (64, 64), mirrored=mirrored, turn=turn)
    moments = cv2.moments(crop.image[..., 0])
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    np.testing.assert_allclose(centre, crop.from_image(spot), atol=0.05)
    np.testing.assert_allclose(crop.to_image(crop.from_image(spot)), spot)
