"""Max-marginals on the score maps of `ps`, against the same schedule on other distance transforms."""

import ctypes
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import slempose
from slempose.pose.limbs.grid import PARENTS
from slempose.pose.limbs.windows import crop_subject

ROOT = Path(__file__).parents[1]
# As CMakeLists.txt compiles cpp/inference.
FLAGS = ["-std=c++17", "-O3", "-DNDEBUG", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"]
SOURCES = [
    *(f"inference/{name}.cpp" for name in ("dense", "max_plus", "block_search", "distance_transform")),
    *(f"base/{name}.cpp" for name in ("simd", "parallel")),
]
SUBJECTS = 4


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    library = tmp_path_factory.mktemp("peer") / "textbook.so"
    sources = [ROOT / "bench/peers/textbook.cpp", *(ROOT / "cpp" / name for name in SOURCES)]
    build = [
        os.environ.get("CXX", "c++"),
        *FLAGS,
        "-Wno-psabi",
        "-shared",
        "-fPIC",
        "-fvisibility-inlines-hidden",
    ]
    subprocess.run([*build, "-I", ROOT / "cpp", *sources, "-o", library], check=True)
    function = ctypes.CDLL(str(library)).max_marginals

    def max_marginals(scores, edges, transform=None):
        edges = [edge or edges[-1] for edge in edges]
        springs = np.array([np.stack([edge.stiffness, edge.rest], axis=-1) for edge in edges], np.float32)
        tables = np.array([edge.type_scores for edge in edges], np.float32)
        out = np.empty_like(scores)
        arrays = [scores, np.array(scores.shape, np.int64), np.array(PARENTS, np.intc), springs, tables]
        function(*(array.ctypes for array in arrays), transform, out.ctypes)
        return out

    return max_marginals


@pytest.mark.parametrize(("springs", "at_least"), [("learnt", 8), ("weak", 4)])
def test_max_marginals(springs, at_least, peer, vlfeat, people, compare):
    model = slempose.load_model("ps")
    structure = model.structure
    maps = [
        structure.unaries(model.score_states(crop_subject(image, e.box))) for image, e in people[:SUBJECTS]
    ]
    edges = structure.prior.edges(1 if springs == "learnt" else 1e-3, structure.weights.angle)
    if springs == "weak":
        # Even across the whole grid, no spring costs as much as the scores' range.
        assert max(edge.stiffness.max() for edge in edges if edge) * 80**2 < np.ptp(maps[0])

    def ours(scores):
        return slempose.inference.max_product(scores, PARENTS, edges, max_marginals=True).max_marginals

    peers = {
        "the textbook transform": lambda scores: peer(scores, edges),
        "VLFeat's transform": lambda scores: peer(scores, edges, vlfeat.vl_image_distance_transform_f),
    }
    for theirs in peers.values():
        np.testing.assert_allclose(theirs(maps[0]), ours(maps[0]), atol=0.01)

    def on_all(function):
        return lambda: [function(scores).shape for scores in maps]

    compare(on_all(ours), {name: on_all(each) for name, each in peers.items()}, rounds=7, at_least=at_least)
