"""Labelled video: the examples that follow one subject through consecutive frames."""

from collections.abc import Iterator, Sequence

from slempose.io.images import Rgb
from slempose.pose.examples import Example
from slempose.pose.pictures import pictures_of


def clips_of(examples: Sequence[Example]) -> list[list[int]]:
    """The positions of each clip's examples, in order of time. Stills belong to no clip."""
    keys = (
        (example.group, example.track_id, example.frame, row)
        for row, example in enumerate(examples)
        if example.track_id is not None and example.frame is not None
    )
    clips: list[list[int]] = []
    expected = None
    for group, subject, frame, row in sorted(keys):
        if (group, subject, frame) != expected:
            clips.append([])
        clips[-1].append(row)
        expected = group, subject, frame + 1
    return clips


def frames_of(clip: Sequence[Example]) -> Iterator[Rgb]:
    """The picture of each example of one clip."""
    return (picture.read() for picture in pictures_of(clip))
