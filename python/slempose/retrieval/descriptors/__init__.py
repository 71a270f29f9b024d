"""Turning a picture into one vector."""

from slempose.retrieval.descriptors.base import Descriptor
from slempose.retrieval.descriptors.batch import Region, describe_images
from slempose.retrieval.descriptors.fitting import fit_descriptor
from slempose.retrieval.descriptors.registry import load_descriptor, restore_descriptor

__all__ = [
    "Descriptor",
    "Region",
    "describe_images",
    "fit_descriptor",
    "load_descriptor",
    "restore_descriptor",
]
