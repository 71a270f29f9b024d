import json

import slempose as sp


def test_the_demo_finds_the_astronaut_and_the_cat(slempose, tmp_path):
    finished = slempose("demo", "--out", tmp_path / "demo", "--json")
    assert finished.status == 0
    result = json.loads(finished.out)
    [astronaut] = result["poses"][0]["subjects"]
    x, y = astronaut["keypoints"]["nose"]
    assert abs(x - 225) < 30 and abs(y - 125) < 30
    assert result["hits"][0]["id"] == "cat.jpg"
    assert [sp.read_image(path).ndim for path in result["written"]] == [3, 3]
