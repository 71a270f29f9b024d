"""The distance transform beside VLFeat's, and max-marginals beside the same schedule on other transforms."""

import ctypes
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from bench.grid_models import SUBJECTS, models_of, on_all, ps_models, random_models
from slempose.inference import distance_transform, max_product

ROOT = Path(__file__).parents[1]
# As CMakeLists.txt compiles cpp/inference.
FLAGS = ["-std=c++17", "-O3", "-DNDEBUG", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"]
SOURCES = [
    *(f"inference/{name}.cpp" for name in ("dense", "max_plus", "block_search")),
    *(f"base/{name}.cpp" for name in ("simd", "parallel")),
]


def compiled_textbook(folder, *flags):
    sources = [ROOT / "bench/peers/textbook.cpp", *(ROOT / "cpp" / name for name in SOURCES)]
    shared = ["-Wno-psabi", "-shared", "-fPIC", "-fvisibility-inlines-hidden", "-o", folder / "textbook.so"]
    subprocess.run(
        [os.environ.get("CXX", "c++"), *FLAGS, *flags, *shared, "-I", ROOT / "cpp", *sources], check=True
    )
    return ctypes.CDLL(str(folder / "textbook.so"))


@pytest.fixture(scope="module")
def textbook(tmp_path_factory):
    return compiled_textbook(tmp_path_factory.mktemp("peer"))


@pytest.mark.parametrize(("maps", "at_least"), [("ps", 12), ("ps, weak springs", 4), ("random", None)])
def test_max_marginals(maps, at_least, textbook, vlfeat, request, compare):
    if maps == "ps, weak springs":
        models = list(ps_models(request.getfixturevalue("people")[:SUBJECTS], spring_share=1e-3))
    else:
        models = models_of(maps, request)

    def theirs(scores, parents, edges, transform):
        edges = [edge or edges[-1] for edge in edges]
        springs = np.array([np.stack([edge.stiffness, edge.rest], axis=-1) for edge in edges], np.float32)
        tables = np.array([edge.type_scores for edge in edges], np.float32)
        out = np.empty_like(scores)
        arrays = [scores, np.array(scores.shape, np.int64), np.array(parents, np.intc), springs, tables]
        textbook.max_marginals(*(array.ctypes for array in arrays), transform, out.ctypes)
        return out

    transforms = {"the textbook transform": None, "VLFeat's transform": vlfeat.vl_image_distance_transform_f}
    ours = max_product(*models[0], max_marginals=True).max_marginals
    for transform in transforms.values():
        np.testing.assert_allclose(theirs(*models[0], transform), ours, atol=0.01)
    peers = {name: on_all(theirs, models, transform=each) for name, each in transforms.items()}
    compare(on_all(max_product, models, max_marginals=True), peers, rounds=7, at_least=at_least)


def test_max_marginals_beside_messages_alone(tmp_path, compare):
    """The peers do less than we do: no beliefs, and no best pose. The second shows the limit of memory."""
    native, models = compiled_textbook(tmp_path, "-march=native"), list(random_models())
    edge = next(each for each in models[0][2] if each)
    springs = np.stack([edge.stiffness, edge.rest], axis=-1).astype(np.float32)
    table, out = np.float32(edge.type_scores), np.empty_like(models[0][0])

    def messages(costs):
        sizes = [ctypes.c_int64(each) for each in costs.shape[1:3]]
        for part in [*range(1, len(costs))] * 2:
            native.message(costs[part].ctypes, *sizes, springs.ctypes, table.ctypes, out[part].ctypes)

    def passes(costs):
        for part in [*range(1, len(costs))] * 2:
            np.negative(costs[part], out=out[part])
            np.negative(out[part], out=out[part])
            np.add(out[part], costs[part - 1], out=out[part - 1])

    costs = [(-scores,) for scores, _, _ in models]
    messages(*costs[0])
    two_parts = np.stack([np.zeros_like(out[1]), models[0][0][1]])
    ours = max_product(two_parts, [-1, 0], [None, edge], max_marginals=True).max_marginals[0]
    np.testing.assert_allclose(-out[1], ours, atol=0.01)
    peers = {
        "ten textbook messages, compiled for this CPU": on_all(messages, costs),
        "three passes over each message's values": on_all(passes, costs),
    }
    compare(on_all(max_product, models, max_marginals=True), peers, rounds=7, at_least=8)


@pytest.mark.parametrize(("side", "count"), [(80, 100), (1000, 2)])
def test_distance_transform(side, count, textbook, vlfeat, compare):
    """Smooth random maps of unit variance. Both give the argmax."""
    maps = gaussian_filter(
        np.random.default_rng(0).standard_normal((count, side, side), np.float32), (0, 2, 2)
    )
    maps, stiffness = maps / maps.std(), 0.1

    def theirs(costs):
        least, source = np.empty_like(costs), np.empty(costs.shape, np.uint64)
        options = ctypes.c_int64(side), ctypes.c_float(stiffness), vlfeat.vl_image_distance_transform_f
        textbook.transform(costs.ctypes, *options, least.ctypes, source.ctypes)
        return least, source

    ours, (least, source) = distance_transform(maps[0], stiffness=stiffness), theirs(-maps[0])
    # VLFeat loses digits to the squares of large positions.
    np.testing.assert_allclose(ours.best, -least, atol=0.05)
    assert np.mean(ours.source == source) > 0.95
    peer = {"VLFeat": on_all(theirs, -maps[:, None])}
    compare(on_all(distance_transform, maps[:, None], stiffness=stiffness), peer, rounds=7, at_least=4)
