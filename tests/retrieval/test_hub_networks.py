"""Networks in the Hub's layout, with random weights, made here: nothing is downloaded."""

import hashlib
import json
import shutil

import numpy as np
import pytest

import slempose as sp
from slempose.backbones.loading import load_network
from slempose.backbones.spec import NetworkSpec
from slempose.io.archive import write_archive
from slempose.retrieval.descriptors.base import resize
from tests.scenes import scene

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

import huggingface_hub  # noqa: E402
from safetensors.torch import load_file, save_file  # noqa: E402

from slempose.backbones import hub_files  # noqa: E402
from slempose.backbones.hub import weights_file  # noqa: E402

IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
HALVES = {"image_processor_type": "BitImageProcessor", "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 20}


def dinov2(folder, seed=0, files=None, **saving):
    torch.manual_seed(seed)
    model = transformers.Dinov2Model(transformers.Dinov2Config(**TINY)).eval()
    model.save_pretrained(folder, **saving)
    for name, settings in (files or {}).items():
        (folder / name).write_text(json.dumps(settings))
    return model


def batch_of(mean, std, order=(0, 1, 2)):
    return torch.from_numpy(((scene(1) / 255 - mean) / std)[..., order]).float().permute(2, 0, 1)[None]


def class_token(model, *pixels):
    return torch.nn.functional.normalize(model(batch_of(*pixels)).pooler_output)[0].detach().numpy()


def described(network, options=""):
    return sp.load_descriptor(f"fc:{network},area=19200{options}").describe(scene(1))


def test_dinov2_is_the_class_token(tmp_path):
    token = class_token(dinov2(tmp_path, max_shard_size="50KB"), *IMAGENET)
    assert len([*tmp_path.glob("*.safetensors")]) > 1
    for precision, error in [("float32", 1e-5), ("bfloat16", 2e-2)]:
        np.testing.assert_allclose(described(tmp_path, f",precision={precision}"), token, atol=error)


@pytest.mark.parametrize(
    ("files", "pixels"),
    [
        ({"preprocessor_config.json": HALVES}, (0.5, 0.5)),
        ({"processor_config.json": {"image_processor": HALVES}}, (0.5, 0.5)),
        ({"preprocessor_config.json": HALVES | {"do_normalize": False}}, (0, 1)),
        ({"preprocessor_config.json": HALVES | {"do_rescale": False}}, (0.5 / 255, 0.5 / 255)),
        (
            {"preprocessor_config.json": {"image_processor_type": "MobileViTImageProcessor"}},
            (0, 1, (2, 1, 0)),
        ),
    ],
)
def test_a_network_gets_its_own_preprocessing(tmp_path, files, pixels):
    token = class_token(dinov2(tmp_path, files=files), *pixels)
    np.testing.assert_allclose(described(tmp_path), token, atol=1e-5)


def test_a_saved_descriptor_keeps_the_preprocessing_that_it_was_made_with(tmp_path):
    dinov2(tmp_path / "net")
    sp.load_descriptor(f"fc:{tmp_path / 'net'},area=19200").save(tmp_path / "saved")
    before = described(tmp_path / "net")
    (tmp_path / "net/preprocessor_config.json").write_text(json.dumps(HALVES))
    assert np.array_equal(sp.load_descriptor(tmp_path / "saved").describe(scene(1)), before)
    assert not np.allclose(described(tmp_path / "net"), before, atol=1e-3)


def save_as_first_release(path, network, weights):
    source = {"name": str(network), "pixels": "imagenet", "precision": "float32"}
    state = {
        "kind": "network",
        "pooling": "fc",
        "source": source,
        "levels": 0,
        "area": 19200,
        "dimensions": 16,
    }
    state["checksum"] = hashlib.sha256(weights.read_bytes()).hexdigest()
    write_archive(path, "descriptor", {"descriptor": state})


@pytest.mark.parametrize(
    ("files", "pixels"),
    [
        ({"preprocessor_config.json": HALVES | {"do_normalize": False}}, (0.5, 0.5)),
        ({"processor_config.json": {"image_processor": HALVES}}, IMAGENET),
    ],
)
def test_a_descriptor_of_the_first_release_gives_what_it_gave(tmp_path, files, pixels):
    token = class_token(dinov2(tmp_path, files=files), *pixels)
    save_as_first_release(tmp_path / "old", tmp_path, tmp_path / "model.safetensors")
    np.testing.assert_allclose(sp.load_descriptor(tmp_path / "old").describe(scene(1)), token, atol=1e-5)


def test_missing_weights_are_refused(tmp_path):
    dinov2(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    save_file(
        {f"module.{key}": value.clone() for key, value in weights.items()}, tmp_path / "model.safetensors"
    )
    with pytest.raises(sp.FormatError, match="weights are missing"):
        described(tmp_path)


def test_a_classifier_without_its_pooler_loads(tmp_path):
    config = transformers.ViTConfig(intermediate_size=8, image_size=40, **TINY)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path)
    assert described(tmp_path).shape == (16,)


@pytest.mark.parametrize("kind", ["yolos", "vit_mae", "levit", "cvt", "swin", "siglip", "clip", "bert"])
def test_a_layout_that_we_do_not_know_is_refused_with_those_that_we_do(tmp_path, kind):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": kind}))
    with pytest.raises(sp.FormatError, match=f"it is a {kind}, and the kinds that load are .*dinov2"):
        described(tmp_path)


class FakeHub:
    """One repository, in a cache that is laid out as the Hub's client leaves it."""

    def __init__(self, folder):
        self.name, self.server, self.online = f"someone/{folder.name}"[:40] + "x", folder / "server", True
        self.cache = folder / "cache" / f"models--{self.name.replace('/', '--')}"

    def publish(self, commit, cached=(), **network):
        model = dinov2(self.server / commit, **network)
        (self.cache / "refs").mkdir(parents=True, exist_ok=True)
        (self.cache / "refs/main").write_text(commit)
        for file in cached:
            self.download(self.name, file, revision=commit)
        return model

    def download(self, name, file, revision):
        if not self.online:
            raise huggingface_hub.errors.LocalEntryNotFoundError("offline")
        if not (source := self.server / revision / file).exists():
            raise huggingface_hub.errors.EntryNotFoundError(file)
        blob = self.cache / "blobs" / hashlib.sha256(source.read_bytes()).hexdigest()
        link = self.cache / "snapshots" / revision / file
        for path in (blob, link):
            path.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(shutil.copy(source, blob))
        return link


@pytest.fixture
def hub(tmp_path, monkeypatch):
    fake = FakeHub(tmp_path)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(fake.cache.parent))
    monkeypatch.setattr(hub_files, "hf_hub_download", fake.download)
    return fake


def test_preprocessing_that_is_not_in_the_cache_is_fetched_or_else_an_error(hub):
    files = {"preprocessor_config.json": HALVES}
    model = hub.publish("a" * 40, ["config.json", "model.safetensors"], files=files)
    hub.online = False
    with pytest.raises(sp.InputError, match=r"does not give its preprocessor_config\.json"):
        described(hub.name)
    hub.online = True
    np.testing.assert_allclose(described(hub.name), class_token(model, 0.5, 0.5), atol=1e-5)


def test_saved_descriptors_outlive_a_move_of_main(hub, tmp_path):
    token = class_token(hub.publish("a" * 40, ["config.json"]), *IMAGENET)
    sp.load_descriptor(f"fc:{hub.name},area=19200").save(tmp_path / "new")
    save_as_first_release(tmp_path / "old", hub.name, hub.server / ("a" * 40) / "model.safetensors")
    hub.publish("b" * 40, ["config.json", "model.safetensors"], seed=1)
    hub.online = False
    for name in ("new", "old"):
        np.testing.assert_allclose(sp.load_descriptor(tmp_path / name).describe(scene(1)), token, atol=1e-5)


def write_timm(folder, architecture, weights, **preprocessing):
    folder.mkdir()
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(
        json.dumps({"architecture": architecture, "pretrained_cfg": preprocessing})
    )
    return NetworkSpec(str(folder))


def timm_name(key):
    *place, kind, field = key.split(".")
    norm = kind == "normalization"
    if place[0] == "embedder":
        return f"{'bn' if norm else 'conv'}1.{field}"
    block = f"layer{int(place[2]) + 1}.{place[4]}"
    if place[5] == "shortcut":
        return f"{block}.downsample.{int(norm)}.{field}"
    return f"{block}.{'bn' if norm else 'conv'}{int(place[6]) + 1}.{field}"


@pytest.mark.parametrize("layer_type", ["basic", "bottleneck"])
def test_a_resnet_in_timms_layout_equals_the_one_of_transformers(tmp_path, layer_type):
    torch.manual_seed(0)
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 16, 16, 32], "depths": [1, 2, 1, 1]}
    model = transformers.ResNetModel(transformers.ResNetConfig(layer_type=layer_type, **sizes))
    model(torch.randn(2, 3, 64, 64))  # Moves the batch statistics off their defaults.
    expected = model.eval()(batch_of(0.5, 0.25)).last_hidden_state[0].permute(1, 2, 0).detach()
    weights = {timm_name(key): value for key, value in model.state_dict().items()}
    spec = write_timm(tmp_path / "timm", "resnet18", weights, mean=[0.5] * 3, std=[0.25] * 3)
    assert expected.any()
    np.testing.assert_allclose(load_network(spec).run(scene(1)).grid, expected, rtol=1e-3, atol=1e-3)

    cut = {key: value for key, value in weights.items() if not key.startswith("layer4")}
    extra = weights | {"layer1.0.se.fc1.weight": torch.ones(1)}
    for name, changed, cause in [
        ("cut", cut, "layer4.0.conv1.weight is missing"),
        ("extra", extra, "no place"),
    ]:
        with pytest.raises(sp.FormatError, match=cause):
            load_network(write_timm(tmp_path / name, "resnet18", changed))


def test_fc_is_the_fully_connected_layer_that_mobilenets_classifier_takes(data):
    """With the real weights, the classifier names ImageNet's classes only if every layer is right."""
    name = "timm/mobilenetv3_large_100.ra_in1k"
    if not all(
        isinstance(huggingface_hub.try_to_load_from_cache(name, f), str)
        for f in ("config.json", "model.safetensors")
    ):
        pytest.skip(f"{name} has not been downloaded")
    network, weights = load_network(NetworkSpec(name)), load_file(weights_file(name))
    pictures = sorted((data / "negatives/imagenet").iterdir())[::25]  # One of each class, in their order.
    rows = torch.tensor(
        np.array([network.run(resize(sp.read_image(p), (224, 224))).summary for p in pictures])
    )
    classes = torch.nn.functional.linear(
        rows, weights["classifier.weight"], weights["classifier.bias"]
    ).argmax(1)
    assert (classes.numpy() == np.arange(0, 1000, 25)).mean() > 0.75
    assert sp.load_descriptor("fc").dimensions == 1280
