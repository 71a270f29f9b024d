"""Learning a descriptor's codebook and its pool of negatives from a user's own pictures."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from slempose.errors import InputError, SlemposeWarning, describe
from slempose.io.atomic import PathLike
from slempose.io.images import ImageLike
from slempose.retrieval.descriptors.base import Descriptor
from slempose.retrieval.descriptors.batch import Images, Region, describe_together, list_images
from slempose.retrieval.descriptors.registry import load_descriptor
from slempose.retrieval.slem import Slem


def fit_descriptor(
    descriptor: PathLike | Descriptor,
    images: Images,
    *,
    slem: Slem | None = None,
    keep_codebook: bool = False,
    seed: int = 0,
    cache: bool | PathLike = True,
) -> Descriptor:
    """A descriptor whose codebook is learnt from a folder or a sequence of pictures.

    Unreadable pictures are skipped with a warning.

    Args:
        slem: A `Slem` with these parameters is fitted on the same pictures, as its negatives. The descriptor
            carries it, and an index takes it by default. With None, it carries none.
        keep_codebook: Fit only the `Slem`.
        cache: As in `describe_images`.
    """
    chosen, pictures = load_descriptor(descriptor), list_images(images)
    if slem is not None:
        slem._check_parameters()
    if not keep_codebook:
        chosen = chosen.fit(
            [each.image if isinstance(each, Region) else each for each in pictures], seed=seed
        )
    if slem is None:
        return chosen.with_slem(None)
    (pool,) = describe_pool([chosen], pictures, cache=cache)
    return chosen.with_slem(Slem(**slem.get_params()).fit(pool))


def describe_pool(
    descriptors: Sequence[Descriptor], images: Images, *, cache: bool | PathLike = True
) -> list[NDArray[np.float32]]:
    """Each descriptor's vectors of the pictures that can be read and are not blank."""

    def skip(_image: ImageLike, error: Exception) -> None:
        warnings.warn(f"skipped: {describe(error)}", SlemposeWarning, stacklevel=4)

    pools = describe_together(descriptors, images, cache=cache, on_error=skip)
    usable = [pool.any(axis=1) for pool in pools]
    if not all(rows.any() for rows in usable):
        raise InputError("none of the negatives is a readable picture with features")
    return [pool if rows.all() else pool[rows] for pool, rows in zip(pools, usable, strict=True)]
