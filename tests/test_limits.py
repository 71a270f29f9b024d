"""Past each limit of docs/files.md, the refusal is clear, and comes before time or memory is spent."""

import multiprocessing
import resource
import signal
import struct
import zipfile
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from PIL import Image, PngImagePlugin

import slempose as sp

SIZES = Path("/proc/self/statm")
SPARE_BYTES = 400 << 20

pytestmark = [
    pytest.mark.skipif(not SIZES.exists(), reason="only Linux enforces a cap on memory"),
    pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning", "ignore:.*use of fork"),
]


def _cap_memory():
    sp.set_num_threads(1)
    used = int(SIZES.read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES, resource.getrlimit(resource.RLIMIT_AS)[1]))


def capped(function, *arguments):
    """Calls it in a child that may take only `SPARE_BYTES` more."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _cap_memory) as pool:
        return pool.submit(function, *arguments).result()


def _refusal(function, *arguments):
    def too_slow(*_):
        raise SystemExit("not refused within a second of CPU time")

    signal.signal(signal.SIGVTALRM, too_slow)
    signal.setitimer(signal.ITIMER_VIRTUAL, 1)
    try:
        function(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def refused(function, *arguments):
    """As `capped`, with a second for the work."""
    capped(_refusal, function, *arguments)


def test_the_cap_holds():
    with pytest.raises(MemoryError):
        capped(np.ones, 2 * SPARE_BYTES, np.uint8)


def png_that_claims(path, side):
    Image.new("RGB", (1, 1)).save(path)
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    ("side", "problem"), [(16_385, "268,435,456"), (100_000, "268,435,456"), (16_384, "the memory available")]
)
def test_pixels(tmp_path, side, problem):
    with pytest.raises(sp.FormatError, match=rf"huge\.png.*{problem}"):
        refused(sp.read_image, png_that_claims(tmp_path / "huge.png", side))


def decode_grid(shape):
    scores = np.broadcast_to(np.float32(0), shape)
    sp.inference.max_product(scores, [-1, 0], [None, sp.inference.Edge()])


@pytest.mark.parametrize("shape", [(2, 1, 8, 8193), (2, 1025, 8, 8), (2, 3, 8192, 8192)])
def test_grid_size(shape):
    with pytest.raises(sp.InputError, match="the limits are 8192 cells a side"):
        refused(decode_grid, shape)


def decode_maps(side):
    skeleton = sp.Skeleton(names=("a", "b"), parents=(-1, 0))
    labels = np.random.default_rng(0).uniform(0, side, (20, 2, 2))
    sp.decode_heat_maps(np.broadcast_to(np.float32(0.5), (2, side, side)), skeleton, labels)


def sum_grid(side):
    sp.inference.sum_product(
        np.broadcast_to(np.float32(0), (2, 1, side, side)), [-1, 0], [None, sp.inference.Edge()]
    )


def list_poses(k):
    sp.inference.k_best(np.zeros((2, 1, 64, 64), np.float32), [-1, 0], [None, sp.inference.Edge()], k=k)


def boost(options):
    sp.learning.BoostedClassifier(**options).fit(np.eye(2), [0, 1])


@pytest.mark.parametrize(
    ("call", "size", "limit"),
    [
        (decode_maps, 8193, "8,?192"),
        (sum_grid, 2049, "2,?048"),
        (list_poses, 100_001, "100,000"),
        (boost, {"rounds": 100_001}, "100,000"),
        (boost, {"depth": 7}, "to 6"),
    ],
)
def test_sizes_of_kernels(call, size, limit):
    with pytest.raises(sp.InputError, match=limit):
        refused(call, size)


def fit_pool(rank):
    rows = np.random.default_rng(0).standard_normal((200_000, 4), np.float32)
    return sp.Slem(kernel="gaussian", rank=rank).fit(rows).similarity(rows[:1], rows[:1]).item()


def test_pool_size():
    with pytest.raises(sp.InputError, match=r"GB is available: use rank=\d+"):
        refused(fit_pool, None)
    assert capped(fit_pool, 16) == pytest.approx(1, abs=1e-3)


def deep_json(path):
    path.write_text("[" * 1_000_000)


def deep_structs(path):
    nested = {"x": 1}
    for _ in range(40):
        nested = {"x": nested}
    scipy.io.savemat(path, {"examples": nested})


def vast_variable(path):
    """It says that it holds 3 GB, and its first gigabyte is there."""
    packer = zlib.compressobj()
    packed = packer.compress(struct.pack("<II", 14, 3 << 30)) + packer.flush(zlib.Z_FULL_FLUSH)
    packed += 1024 * (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH))
    path.write_bytes(b" " * 124 + b"\0\1IM" + struct.pack("<II", 15, len(packed)) + packed)


@pytest.mark.parametrize(
    ("write", "name", "problem"),
    [
        (deep_json, "labels.json", "nested too deeply"),
        (deep_structs, "examples.mat", "nested more than 32 deep"),
        (vast_variable, "examples.mat", "larger than 2 GB"),
    ],
)
def test_nesting_and_size_of_labels(tmp_path, write, name, problem):
    write(tmp_path / name)
    with pytest.raises(sp.FormatError, match=f"{name}.*{problem}"):
        refused(sp.read_pose_dataset, tmp_path)


def test_aliases_that_unfold_to_a_vast_list(tmp_path):
    pytest.importorskip("yaml")
    (folder := tmp_path / "labeled-data/clip").mkdir(parents=True)
    (folder / "CollectedData.csv").write_text("bodyparts,a,a\ncoords,x,y\n")
    levels = [f"l{i + 1}: &l{i + 1} [{', '.join([f'*l{i}'] * 10)}]" for i in range(10)]
    (tmp_path / "config.yaml").write_text("\n".join(["l0: &l0 a", *levels, "bodyparts: *l10"]))
    with pytest.raises(sp.FormatError, match=r"config\.yaml.*name is a list"):
        refused(sp.read_pose_dataset, tmp_path)


def test_a_model_that_claims_more_than_it_holds(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.model", "w") as archive:
        archive.writestr("header.json", '{"$array": "0.npy"}')
        with archive.open("0.npy", "w") as member:
            np.lib.format.write_array_header_1_0(
                member, {"descr": "<f4", "fortran_order": False, "shape": (10**9,)}
            )
    with pytest.raises(sp.FormatError, match=r"a\.model is damaged.*does not match its header"):
        refused(sp.load_model, path)


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
@pytest.mark.parametrize(("name", "read"), [("a.model", sp.load_model), ("a.npz", sp.read_vectors)])
def test_zips_that_python_would_unpack_without_a_bound(tmp_path, method, name, read):
    with zipfile.ZipFile(tmp_path / name, "w", method) as archive:
        archive.writestr("header.json", "{}")
    with pytest.raises(sp.FormatError, match=f"{name}.*not compressed with deflate"):
        refused(read, tmp_path / name)


def test_a_models_header(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.model", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("header.json", b" " * (65 << 20))
    with pytest.raises(sp.FormatError, match="header is too large"):
        refused(sp.load_model, path)


def hollow_npz(path):
    with zipfile.ZipFile(path, "w") as archive, archive.open("x.npy", "w") as member:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**7, 100)}
        np.lib.format.write_array_header_1_0(member, header)


def hollow_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (10**7, 100), "f4", chunks=True)


def hollow_parquet(path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    table = arrow.table({"x": arrow.nulls(17_000_000, arrow.int8())})
    parquet.write_table(table, path, row_group_size=1 << 25, max_rows_per_page=1 << 25)


@pytest.mark.parametrize(
    ("write", "name"),
    [(hollow_npz, "v.npz"), (hollow_hdf5, "v.h5"), (hollow_hdf5, "v.mat"), (hollow_parquet, "v.parquet")],
)
def test_vector_files_that_claim_far_more_than_their_size(tmp_path, write, name):
    write(tmp_path / name)
    with pytest.raises(sp.FormatError, match=f"{name}.*1,100 times its size"):
        refused(sp.read_vectors, tmp_path / name)


def test_a_pngs_metadata(tmp_path):
    (notes := PngImagePlugin.PngInfo()).add(b"zTXt", b"note\0\0" + zlib.compress(bytes(33 << 20), 1))
    Image.new("RGB", (1, 1)).save(tmp_path / "a.png", pnginfo=notes)
    with pytest.raises(sp.FormatError, match=r"a\.png.*too large"):
        refused(sp.read_image, tmp_path / "a.png")


def predict_in(box):
    sp.load_model("mean-pose").predict(np.zeros((100, 100, 3), np.uint8), boxes=[box])


@pytest.mark.parametrize(
    ("box", "problem"), [([0, 0, 2001, 50], "far larger"), ([200, 0, 250, 50], "outside")]
)
def test_boxes(box, problem):
    with pytest.raises(sp.InputError, match=problem):
        refused(predict_in, box)


def chain_of(count):
    sp.Skeleton(names=tuple(map(str, range(count))), parents=range(-1, count - 1))


@pytest.mark.parametrize("count", [257, 100_000])
def test_joints(count):
    with pytest.raises(sp.InputError, match="256 joints"):
        refused(chain_of, count)


def match_all_pairs(folder):
    """The scores of all pairs would take 900 MB."""
    rows = np.random.default_rng(0).standard_normal((15_000, 32), np.float32)
    rows[-1] = rows[7]
    np.save(folder / "rows.npy", rows)
    mapped = np.load(folder / "rows.npy", mmap_mode="r")
    with sp.Index.create(
        folder / "été 1.index", vectors=mapped, ids=list(map(str, range(len(rows))))
    ) as index:
        best = [hits[0].id for hits in index.search_many(mapped, k=1)]
        return best, [[hit.id for hit in group] for group in index.duplicates(threshold=0.99)]


def test_all_pairs_of_a_read_only_memory_map_are_scored_in_blocks(tmp_path):
    best, groups = capped(match_all_pairs, tmp_path)
    assert best[:-1] == list(map(str, range(14_999)))
    assert groups == [["7", "14999"]]
