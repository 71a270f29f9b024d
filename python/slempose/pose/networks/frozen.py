"""The frozen vision transformer under the head of `deep`. A model stores only which one it is."""

from dataclasses import replace
from typing import TYPE_CHECKING

from slempose.backbones.loading import load_network
from slempose.backbones.spec import NetworkSpec
from slempose.errors import InputError

if TYPE_CHECKING:
    from slempose.backbones.hub import Transformers


def load_backbone(spec: NetworkSpec) -> "Transformers":
    from slempose.backbones.hub import Transformers
    from slempose.backbones.running import multiplies_bfloat16

    network = load_network(replace(spec, precision="bfloat16" if multiplies_bfloat16() else "float32"))
    if not isinstance(network, Transformers) or not network.is_transformer:
        raise InputError(
            f"the backbone must be a vision transformer such as DINOv2, and {spec.name} is not one"
        )
    if multiplies_bfloat16():
        network.attend_plainly()
    return network
