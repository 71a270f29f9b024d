"""Training any pose method from labelled data sets, resumably."""

import dataclasses
import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from slempose.datasets.pose import as_pose_dataset
from slempose.datasets.pose.sides import with_consistent_sides
from slempose.errors import InputError
from slempose.evaluation.pose.validation import write_report
from slempose.io.archive import refuse_unless_archive
from slempose.io.atomic import PathLike
from slempose.io.images import find_images
from slempose.jobs.job import Job
from slempose.pose.examples import Example, Labelling, PoseDataset
from slempose.pose.model import PoseModel
from slempose.pose.pictures import map_examples
from slempose.pose.registry import method_class
from slempose.pose.training.run import TrainingRun
from slempose.pose.training.skeleton_learning import joints_of
from slempose.pose.training.validation import calibrate, error_table, estimate_examples

DatasetLike = PathLike | PoseDataset

VALIDATION_SHARE = 0.1


def train(
    method: str,
    datasets: DatasetLike | Sequence[DatasetLike],
    *,
    out: PathLike | None = None,
    negatives: PathLike | None = None,
    seed: int = 0,
    **options: Any,
) -> PoseModel:
    """Train `method` on the training side of one or more data sets; their test sides are not used.

    A tenth of the examples is held out, in whole films or clips, to validate and to calibrate confidences.
    With `out`, the model is saved there, and an interrupted call resumes when it is repeated: checkpoints
    are kept in a folder `<out>.*.checkpoint` until the end. `negatives` is a folder of pictures without
    people, for the methods that need one. `options` are the method's own; see `slempose train METHOD -h`.

    "deep" and "fast" learn the joints of the first data set, whatever they are, and with `out` also write
    `<out>.validation.png`: the accuracy per joint, and pictures.
    """
    model_class = method_class(method)
    chosen = _check_options(method, model_class.options_class, options)
    with Job(inputs=[each for each in options.values() if isinstance(each, str | os.PathLike)]) as job:
        opened = _open(datasets, model_class)
        wanted = model_class.needs_negatives or (model_class.takes_negatives and negatives is not None)
        pictures = find_negatives(negatives, method) if wanted else []
        training, validation = split_examples(opened)
        held_out = {(each.image, each.frame) for each in validation}
        run = TrainingRun(
            seed=seed,
            negatives=pictures,
            labelling=_labelling(opened, model_class),
            scenes=[
                each for data in opened for each in data.scenes if (each.image, each.frame) not in held_out
            ],
            sources=[
                i for i, data in enumerate(opened) if data.train for held in _held_out(data.train) if not held
            ],
        )
        report = job.output(f"{out}.validation.png" if out and model_class.any_skeleton else None)
        recipe = method, chosen, seed, pictures, fingerprint([*training, *validation]), run.labelling
        with checkpoint_folder(job, out, recipe) as checkpoints:
            run.report(f"{method}: training on {len(training)} subjects, validating on {len(validation)}")
            for _ in map_examples(lambda row, image: None, validation):
                pass  # A damaged picture should stop the run now, not after the fit.
            model = model_class.fit(training, validation, chosen, replace(run, checkpoints=checkpoints))
            estimates = []
            if model.calibration is None:
                estimates = estimate_examples(model, validation)
                calibrate(model, validation, estimates)
                run.report(error_table(model, validation, estimates))
            if out is not None:
                model.save(out)
        if report:
            write_report(report, model, validation, estimates)
            run.report(f"accuracy per joint, and the best and worst results: {report}")
    return model


def split_examples(datasets: DatasetLike | Sequence[DatasetLike]) -> tuple[list[Example], list[Example]]:
    """The training examples of all data sets, split in two. The split does not depend on the seed."""
    training: list[Example] = []
    validation: list[Example] = []
    for dataset in _open(datasets):
        if dataset.scenes and not dataset.train:
            continue  # It has only boxes, which a locator learns from.
        if len(dataset.train) < 2:
            raise InputError(
                f"{dataset.name} has {len(dataset.train)} training examples: too few to train on"
            )
        for example, held_out in zip(dataset.train, _held_out(dataset.train), strict=True):
            (validation if held_out else training).append(example)
    if not training:
        raise InputError("training needs at least one data set with labelled joints")
    for example in training + validation:
        example.image.stat()  # A missing picture should stop the run now, not in an hour.
    return training, validation


def _open(
    datasets: DatasetLike | Sequence[DatasetLike], model_class: type[PoseModel] | None = None
) -> list[PoseDataset]:
    sources = [datasets] if isinstance(datasets, str | os.PathLike | PoseDataset) else datasets
    opened = list(map(as_pose_dataset, sources))
    return list(map(with_consistent_sides, opened)) if model_class and model_class.any_skeleton else opened


def _labelling(datasets: Sequence[PoseDataset], model_class: type[PoseModel]) -> Labelling:
    """The first data set's joints. The others add labels for those of them that they share."""
    first = datasets[0].labelling
    names = first.names or joints_of(datasets[0].train)
    for dataset in (each for each in datasets if each.train):
        if not (model_class.any_skeleton or dataset.labelling.upright_people):
            raise InputError(
                f"{model_class.method} learns upright people, which {dataset.name} does not label; "
                "deep and fast learn any skeleton"
            )
        if not set(names) & set(own := joints_of(dataset.train)):
            raise InputError(f"{dataset.name} labels {', '.join(own)}: none is a joint of {datasets[0].name}")
    upright = all(dataset.labelling.upright_people for dataset in datasets if dataset.train)
    return replace(first, names=names, upright_people=upright)


def find_negatives(folder: PathLike | None, purpose: str) -> list[Path]:
    if folder is None:
        raise InputError(f"{purpose} needs negatives: a folder of pictures without people")
    pictures = find_images(folder)
    if len(pictures) < 2:
        raise InputError(f"{folder} holds {len(pictures)} pictures; {purpose} needs more as negatives")
    return pictures


def fingerprint(examples: Sequence[Example]) -> list[object]:
    return [(each.image.name, each.box.tolist(), dict(each.joints), dict(each.sticks)) for each in examples]


@contextmanager
def checkpoint_folder(job: Job, out: PathLike | None, recipe: object) -> Iterator[Path | None]:
    """Claims `out`, and gives a folder that only a run of the same recipe will resume from."""
    if out is not None:
        refuse_unless_archive(out)
    folder = job.checkpoint(job.output(out), hashlib.sha256(repr(recipe).encode()).hexdigest()[:8])
    if folder:
        folder.mkdir(exist_ok=True)
    try:
        yield folder
    finally:
        if folder and not any(folder.iterdir()):
            folder.rmdir()


def _held_out(examples: Sequence[Example]) -> list[bool]:
    """Whole groups where they are small enough; otherwise the end of the data, which is a run of frames."""
    wanted = max(1, round(VALIDATION_SHARE * len(examples)))
    sizes = Counter(example.group for example in examples)
    chosen: set[str] = set()
    taken = 0
    for group in sorted(sizes, key=lambda name: hashlib.sha256(name.encode()).digest()):
        if taken < wanted and taken + sizes[group] <= 1.25 * wanted:
            chosen.add(group)
            taken += sizes[group]
    if taken < 0.5 * wanted:
        return _last_pictures(examples, wanted)
    return [example.group in chosen for example in examples]


def _last_pictures(examples: Sequence[Example], count: int) -> list[bool]:
    """The last `count` examples, and those that share their pictures, unless that leaves none."""
    last = {(example.image, example.frame) for example in examples[-count:]}
    held_out = [(example.image, example.frame) in last for example in examples]
    return [i >= len(examples) - count for i in range(len(examples))] if all(held_out) else held_out


def _check_options(method: str, options_class: type, options: dict[str, Any]) -> Any:
    known = [field.name for field in dataclasses.fields(options_class)]
    if unknown := sorted(set(options) - set(known)):
        raise InputError(f"{method} has no option {unknown[0]!r}; it has {', '.join(known) or 'none'}")
    return options_class(**options)
