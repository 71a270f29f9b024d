import json

import slempose as sp


def test_the_demo_finds_both_people_and_the_cat(slempose, tmp_path):
    finished = slempose("demo", "--out", tmp_path / "demo", "--json")
    assert finished.status == 0
    result = json.loads(finished.out)
    [astronaut] = result["poses"][0]["subjects"]
    x, y = astronaut["keypoints"]["nose"]
    assert abs(x - 225) < 30 and abs(y - 125) < 30
    [photographer] = result["poses"][1]["subjects"]
    assert photographer["visible"]["right_elbow"] > 0.5 > photographer["visible"]["left_ear"]
    assert result["hits"][0]["id"] == "cat.jpg"
    assert [sp.read_image(path).ndim for path in result["written"]] == [3, 3]
