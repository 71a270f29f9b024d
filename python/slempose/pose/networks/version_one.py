"""Networks as format version 1 stored them: only weights, for one fixed architecture a method."""

import numpy as np

from slempose.backbones.graph import Floats, Graph
from slempose.io.archive import Stored
from slempose.pose.networks.architectures import resnet_poses, token_poses


def fast_graph(stored: Stored, joints: int) -> Graph:
    levels, steps, biases = map(stored.section, ("levels", "steps", "biases"))

    def weights(name: str, shape: tuple[int, int, int]) -> tuple[Floats, Floats]:
        filters = (
            levels.array(name, (*shape, shape[-1]), np.int8)
            * steps.array(name, shape[:1])[:, None, None, None]
        )
        return filters, biases.array(name, shape[:1])

    return resnet_poses(weights, stored.array("places", (128, 10, 10)), joints, deeper=False)


def deep_graph(head: Stored, joints: int) -> Graph:
    def weights(name: str, shape: tuple[int, int, int]) -> tuple[Floats, Floats]:
        return head.array(f"{name}.weight", (*shape, shape[-1])), head.array(f"{name}.bias", shape[:1])

    features = head.array("narrow.weight", (128, None, 1, 1)).shape[1]
    return token_poses(weights, features, head.array("places", (128, None, None)), joints)
