"""ONNX files with random weights, made here."""

import hashlib
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import slempose as sp
from slempose.io.archive import write_archive
from slempose.retrieval.descriptors.pooled import channel_counts
from tests.scenes import scene


def standardised(image):
    return ((image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype(np.float32)


def unit(vector):
    return vector / np.linalg.norm(vector)


def write_onnx(path, weights, shape=(1, 3, "h", "w"), outputs=("mean",), **saving):
    """A 1 x 1 convolution with a stride of 8: its "map", the same with channels last, and its "mean"."""
    order = [0, 3, 1, 2] if shape[3] == 3 else [0, 1, 2, 3]
    nodes = [
        helper.make_node("Transpose", ["image"], ["planes"], perm=order),
        helper.make_node("Conv", ["planes", "w"], ["conv"], "conv", strides=[8, 8], kernel_shape=[1, 1]),
        helper.make_node("Relu", ["conv"], ["map"], "map"),
        helper.make_node("Transpose", ["map"], ["rows"], perm=[0, 2, 3, 1]),
        helper.make_node("GlobalAveragePool", ["map"], ["mean"], "mean"),
    ]
    ends = [("image", shape), *((name, [1, len(weights), None, None]) for name in outputs)]
    image, *ends = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in ends
    )
    graph = helper.make_graph(
        nodes, "tiny", [image], ends, [numpy_helper.from_array(weights[..., None, None], "w")]
    )
    path.parent.mkdir(exist_ok=True)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path, **saving
    )
    return path


def described(name):
    return sp.load_descriptor(name).describe(scene(1))


@pytest.fixture
def weights(rng):
    return rng.normal(size=(5, 3)).astype(np.float32)


def test_any_layer_of_an_onnx_file_is_pooled_as_defined(tmp_path, weights):
    file, image = write_onnx(tmp_path / "net.onnx", weights), scene(1)
    grid = (standardised(image)[::8, ::8] @ weights.T).clip(0)
    y, x = np.mgrid[:15, :20]
    gaussian = np.exp(-((y - 7) ** 2) / (2 * (15 / 3) ** 2) - (x - 9.5) ** 2 / (2 * (20 / 3) ** 2))
    total = grid.sum(axis=(0, 1))
    expected = {
        f"fc:{file}": total,
        f"channel-bow:{file},layer=map": total,
        f"spoc:{file},layer=map": np.tensordot(gaussian, grid, 2),
        f"fc:{file},layer=conv,pixels=unit": image[::8, ::8].sum(axis=(0, 1)) @ weights.T,
    }
    for name, vector in expected.items():
        np.testing.assert_allclose(
            sp.load_descriptor(f"{name},size=160x120").describe(image), unit(vector), atol=1e-5
        )


@pytest.mark.parametrize(
    ("shape", "layer"), [((1, 3, 64, 96), "map"), ((4, 64, 96, 3), "map"), ((1, 64, 96, 3), "rows")]
)
def test_the_declared_size_and_layout_are_used_unless_a_size_is_given(tmp_path, weights, shape, layer):
    free, fixed = (
        write_onnx(tmp_path / "free.onnx", weights),
        write_onnx(tmp_path / "fixed.onnx", weights, shape),
    )
    for given, size in [("", "96x64"), (",size=40x120", "40x120")]:
        expected = described(f"spoc:{free},layer=map,size={size}")
        np.testing.assert_allclose(described(f"spoc:{fixed},layer={layer}{given}"), expected, atol=1e-6)


@pytest.mark.parametrize("outputs", [("conv", "mean"), ("mean", "conv")])
def test_of_several_outputs_the_first_is_taken(tmp_path, weights, outputs):
    file = write_onnx(tmp_path / "net.onnx", weights, outputs=outputs)
    first, second = (described(f"fc:{file},layer={name}") for name in outputs)
    assert np.array_equal(described(f"fc:{file}"), first) and not np.allclose(first, second)


def test_weights_beside_the_file_are_its_own_and_in_its_checksum(tmp_path, weights, monkeypatch):
    apart = {"save_as_external_data": True, "location": "net.onnx.data", "size_threshold": 0}
    file = write_onnx(tmp_path / "ours/net.onnx", weights, **apart)
    monkeypatch.chdir(write_onnx(tmp_path / "other/net.onnx", -weights, **apart).parent)
    assert np.array_equal(
        described(f"fc:{file}"), described(f"fc:{write_onnx(tmp_path / 'one.onnx', weights)}")
    )
    sp.load_descriptor(f"fc:{file}").save(tmp_path / "saved")
    (tmp_path / "ours/net.onnx.data").write_bytes((tmp_path / "other/net.onnx.data").read_bytes())
    with pytest.raises(sp.InputError, match="not those this descriptor"):
        described(tmp_path / "saved")


def test_a_descriptor_of_the_first_release_keeps_the_size_that_it_ran_at(tmp_path, weights):
    file = write_onnx(tmp_path / "net.onnx", weights, (1, 3, 64, 96))
    source = {"name": str(file), "layer": "map", "pixels": "imagenet", "precision": "float32"}
    state = {"kind": "network", "pooling": "spoc", "source": source, "levels": 0, "dimensions": 5}
    state["checksum"] = hashlib.sha256(file.read_bytes()).hexdigest()
    write_archive(tmp_path / "old", "descriptor", {"descriptor": state})
    sp.load_descriptor(tmp_path / "old").save(tmp_path / "again")
    for name in ("old", "again"):
        assert np.array_equal(described(tmp_path / name), described(f"spoc:{file},layer=map,size=320x240"))


def test_a_position_is_shared_among_the_cells_that_it_covers():
    counts = channel_counts(np.array([[[2.0], [4.0], [-8.0]]]), 2)
    np.testing.assert_allclose(counts[..., 0], [[2, 1], [2, 1]])


def test_a_saved_descriptor_notices_other_weights(tmp_path, weights):
    sp.load_descriptor(f"fc:{write_onnx(tmp_path / 'net.onnx', weights)}").save(tmp_path / "saved")
    write_onnx(tmp_path / "net.onnx", -weights)
    with pytest.raises(sp.InputError, match="not those this descriptor"):
        sp.load_descriptor(tmp_path / "saved").describe(scene(1))


def test_a_wrong_layer_or_file_is_named(tmp_path, weights):
    file = write_onnx(tmp_path / "net.onnx", weights)
    with pytest.raises(sp.InputError, match=r"(give|layer) nowhere"):
        sp.load_descriptor(f"spoc:{file},layer=nowhere").describe(scene(1))
    file.write_bytes(b"not a network")
    with pytest.raises(sp.FormatError, match=r"net\.onnx is not an ONNX file"):
        sp.load_descriptor(f"spoc:{file}").describe(scene(1))


def test_without_the_extra_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "slempose.backbones.hub", raising=False)
    with pytest.raises(sp.MissingExtraError, match=r"pip install .*\[cnn\]"):
        sp.load_descriptor(f"dinov2:{tmp_path}").describe(scene(1))
