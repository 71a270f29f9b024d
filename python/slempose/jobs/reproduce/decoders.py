"""The four ways in which the trees of a Stretchable Ensemble agree."""

from typing import cast

import numpy as np

from slempose.evaluation.pose import evaluate_pose
from slempose.evaluation.pose.intervals import bootstrap
from slempose.evaluation.pose.metrics import hits, videopose_pixels
from slempose.evaluation.pose.predictions import Predictions
from slempose.inference.ensemble import EnsembleMethod
from slempose.jobs.reproduce.pose_data import THESIS, read_data, training_run
from slempose.jobs.reproduce.table import PaperRow, PaperTable, ReproduceSettings
from slempose.pose.methods.stretchable.model import DUAL_ROUNDS, StretchableEnsemble
from slempose.pose.methods.stretchable.training import observe_clips
from slempose.pose.registry import load_model
from slempose.runtime import progress

_JOINTS, _PIXELS = ("elbow", "wrist"), (15, 30, 40)
_PUBLISHED: dict[EnsembleMethod, tuple[int, ...]] = {
    "independent": (50, 78, 86, 30, 55, 68),
    "single_variable": (53, 78, 86, 30, 60, 71),
    "single_frame": (51, 78, 84, 31, 60, 71),
    "dual_decomposition": (51, 77, 86, 29, 56, 68),
}


def decoders(settings: ReproduceSettings) -> PaperTable:
    """The four decoders of Stretchable Ensembles, on JHMDB."""
    model, jhmdb = cast(StretchableEnsemble, load_model("stretchable")), read_data(settings, "jhmdb")
    clips = observe_clips(model.pruner, jhmdb.test, "test", training_run(settings, "decoders", jhmdb.test))
    boxes = np.array([example.box for example in jhmdb.test])
    clip_numbers = np.repeat(np.arange(len(clips)), [len(clip.frames) for clip in clips])
    rows = []
    for method, published in _PUBLISHED.items():
        decoded = map(model.with_decoder(method).decode_clip, progress(clips, method))
        keypoints = np.array([estimate.keypoints for clip in decoded for estimate in clip])
        [result] = evaluate_pose(
            Predictions.from_joints(method, keypoints, np.ones(keypoints.shape[:2])), jhmdb
        )
        right = 100 * hits(videopose_pixels(result.pixel_errors, boxes), _PIXELS)
        sides = [[name.endswith(joint) for name in result.names] for joint in _JOINTS]
        ours = [bootstrap(right[:, both, at], clip_numbers) for both in sides for at in range(len(_PIXELS))]
        rows.append(PaperRow(method, ours, published))
    return PaperTable(
        title=f"The decoders, on {len(clips)} JHMDB clips: % within so many pixels of a 370 x 333 crop",
        source=f"{THESIS}, after Sapp, Weiss and Taskar, CVPR 2011; traced from a plot, to about a point",
        columns=[f"{joint}, {pixels}" for joint in _JOINTS for pixels in _PIXELS],
        rows=rows,
        differences=[
            "The published figures are on VideoPose2, whose labels we lack. Ours are on JHMDB, with "
            "boxes made from the labels: compare the decoders with each other, not the two columns.",
            "Our trees share their weights, and each decoder is followed by the same averaging and median.",
            f"Dual decomposition stops after {DUAL_ROUNDS} rounds, not 500.",
        ],
    )
