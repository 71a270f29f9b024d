"""Networks with random weights, made here: nothing is downloaded."""

import json
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import slempose as sp
from slempose.backbones.loading import NetworkSpec, load_network
from slempose.retrieval.descriptors.pooled import channel_counts
from tests.scenes import scene


def standardised(image):
    return ((image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype(np.float32)


def unit(vector):
    return vector / np.linalg.norm(vector)


def write_onnx(path, weights):
    """A 1 x 1 convolution with a stride of 8, the layer "map", and its mean."""
    nodes = [
        helper.make_node("Conv", ["image", "w"], ["conv"], "conv", strides=[8, 8], kernel_shape=[1, 1]),
        helper.make_node("Relu", ["conv"], ["map"], "map"),
        helper.make_node("GlobalAveragePool", ["map"], ["mean"], "mean"),
    ]
    ends = [("image", [1, 3, "h", "w"]), ("mean", [1, len(weights), 1, 1])]
    image, mean = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in ends)
    graph = helper.make_graph(
        nodes, "tiny", [image], [mean], [numpy_helper.from_array(weights[..., None, None], "w")]
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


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


def test_a_position_is_shared_among_the_cells_that_it_covers():
    counts = channel_counts(np.array([[[2.0], [4.0], [-8.0]]]), 2)
    np.testing.assert_allclose(counts[..., 0], [[2, 1], [2, 1]])


def test_a_saved_descriptor_notices_other_weights(tmp_path, weights):
    sp.load_descriptor(f"fc:{write_onnx(tmp_path / 'net.onnx', weights)}").save(tmp_path / "saved")
    write_onnx(tmp_path / "net.onnx", -weights)
    with pytest.raises(sp.InputError, match="not those this descriptor was made with"):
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


def test_dinov2_is_the_class_token(tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, patch_size=20
    )
    model = transformers.Dinov2Model(config).eval()
    model.save_pretrained(tmp_path)
    token = model(torch.from_numpy(standardised(scene(1))).permute(2, 0, 1)[None]).pooler_output[0].detach()
    for precision, error in [("float32", 1e-5), ("bfloat16", 2e-2)]:
        vector = sp.load_descriptor(f"dinov2:{tmp_path},area=19200,precision={precision}").describe(scene(1))
        np.testing.assert_allclose(vector, unit(token.numpy()), atol=error)


@pytest.mark.parametrize("layer_type", ["basic", "bottleneck"])
def test_a_resnet_in_timms_layout_equals_the_one_of_transformers(tmp_path, layer_type):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    from safetensors.torch import save_file

    torch.manual_seed(0)
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 16, 16, 32], "depths": [1, 2, 1, 1]}
    model = transformers.ResNetModel(transformers.ResNetConfig(layer_type=layer_type, **sizes))
    model(torch.randn(2, 3, 64, 64))  # Moves the batch statistics off their defaults.
    model.eval().save_pretrained(tmp_path / "theirs")
    (tmp_path / "timm").mkdir()
    save_file(
        {timm_name(key): value for key, value in model.state_dict().items()},
        tmp_path / "timm/model.safetensors",
    )
    (tmp_path / "timm/config.json").write_text(json.dumps({"architecture": "resnet18"}))
    ours, theirs = (
        load_network(NetworkSpec(str(tmp_path / name))).run(scene(1)) for name in ("timm", "theirs")
    )
    assert ours.grid.shape == (4, 5, 32) and ours.grid.any()
    np.testing.assert_allclose(ours.grid, theirs.grid, rtol=1e-3, atol=1e-3)


def timm_name(key):
    *place, kind, field = key.split(".")
    norm = kind == "normalization"
    if place[0] == "embedder":
        return f"{'bn' if norm else 'conv'}1.{field}"
    block = f"layer{int(place[2]) + 1}.{place[4]}"
    if place[5] == "shortcut":
        return f"{block}.downsample.{int(norm)}.{field}"
    return f"{block}.{'bn' if norm else 'conv'}{int(place[6]) + 1}.{field}"
