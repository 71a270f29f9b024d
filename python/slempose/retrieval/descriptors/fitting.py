"""Learning a descriptor's codebook and its pool of negatives from a user's own pictures."""

from collections.abc import Sequence

from slempose.errors import InputError, warn_skipped
from slempose.io.atomic import PathLike
from slempose.retrieval.descriptors.base import Descriptor
from slempose.retrieval.descriptors.batch import (
    Images,
    OnError,
    describe_together,
    list_images,
    whole_pictures,
)
from slempose.retrieval.descriptors.registry import load_descriptor
from slempose.retrieval.rows import Rows, check_seed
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
    unfitted = None if slem is None else slem.unfitted()
    if not keep_codebook:
        chosen = chosen.learnt_from(whole_pictures(pictures), check_seed(seed))
    return chosen.with_slem(unfitted and unfitted.fit(describe_pool(chosen, pictures, cache=cache)))


def describe_pool(descriptor: Descriptor, images: Images, *, cache: bool | PathLike = True) -> Rows:
    pools = describe_usable([descriptor], images, cache=cache, on_error=lambda _, error: warn_skipped(error))
    return require_negatives(pools)[0]


def describe_usable(
    descriptors: Sequence[Descriptor], images: Images, *, cache: bool | PathLike, on_error: OnError
) -> list[Rows]:
    """Each descriptor's vectors of the pictures that can be read and are not blank."""
    pools = describe_together(descriptors, images, cache=cache, on_error=on_error)
    return [pool if (kept := pool.any(axis=1)).all() else pool[kept] for pool in pools]


def require_negatives(pools: list[Rows]) -> list[Rows]:
    if not all(map(len, pools)):
        raise InputError("none of the negatives is a readable picture with features")
    return pools
