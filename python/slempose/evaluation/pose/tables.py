"""Results as tables of text, with a row per model."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from slempose.evaluation.pose.intervals import Measured
from slempose.evaluation.pose.metrics import PCP_VARIANTS
from slempose.evaluation.pose.result import PoseResult
from slempose.evaluation.pose.whole_body import WholeBody


class ResultTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def tables(results: Sequence[PoseResult]) -> Iterator[ResultTable]:
    """Each figure is followed by half the width of its 95% interval."""
    joint_metrics: dict[str, Callable[[PoseResult, str], Measured]] = {
        "within 20% of torso size, %": PoseResult.accuracy,
        "area under the accuracy curve": PoseResult.area,
        "mean error, pixels": PoseResult.mean_error,
    }
    if any(result.is_video for result in results):
        joint_metrics["acceleration error, % of torso size per frame²"] = PoseResult.acceleration_error
    joints = list(dict.fromkeys(kind for result in results for kind in result.joint_kinds))
    for title, metric in joint_metrics.items():
        rows = [
            [r.name, *(_cell(metric(r, k)) if k in r.joint_kinds else "" for k in joints)] for r in results
        ]
        yield ResultTable(title, ["model", *joints], rows)
    if limbs := list(dict.fromkeys(kind for result in results for kind in result.limb_kinds)):
        rows = [
            [r.name, variant, *(_cell(r.pcp(k, variant)) if k in r.limb_kinds else "" for k in limbs)]
            for variant in PCP_VARIANTS
            for r in results
        ]
        yield ResultTable("correct parts (PCP), %", ["model", "variant", *limbs], rows)
    if rows := [[r.name, *_whole_body(r.whole_body)] for r in results if r.whole_body]:
        header = ["model", "boxes", "people", "limb accuracy", "sides swapped", "COCO AP", "false alarms"]
        yield ResultTable("whole bodies, %", header, rows)
    header = ["model", "subjects scored", "sides", "found, %", "confidence off by, points", "CPU ms each"]
    yield ResultTable("coverage, calibration and time", header, [_overview(result) for result in results])


def _cell(measured: Measured) -> str:
    if math.isnan(measured.value):  # as the mean error is, if nobody was found
        return ""
    spread = (measured.high - measured.low) / 2
    return f"{measured.value:.1f}" + ("" if math.isnan(spread) else f" ±{spread:.1f}")


def _whole_body(figures: WholeBody) -> list[str]:
    precision = figures.average_precision_if_possible()
    return [
        "found" if figures.end_to_end else "given",
        str(figures.people),
        _cell(figures.limb_accuracy()),
        _cell(figures.swapped_sides()),
        "" if precision is None else f"{precision['AP']:.1f}",
        _cell(figures.false_alarms()),
    ]


def _overview(result: PoseResult) -> list[str]:
    gap, seconds = result.calibration_error(), result.seconds
    return [
        result.name,
        f"{result.scored} of {len(result.examples)}",
        "own" if result.sides == "own" else "as if facing",
        f"{result.found:.1f}",
        "" if gap is None else f"{gap:.1f}",
        "" if seconds is None else f"{1000 * seconds:.1f}",
    ]
