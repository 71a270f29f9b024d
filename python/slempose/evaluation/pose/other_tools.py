"""Another tool's predictions, matched to a data set's pictures and subjects."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from slempose.datasets.pose.predicted import PredictedPose, read_predicted
from slempose.datasets.pose.records import PictureKey, picture_key
from slempose.datasets.pose.resolver import Resolver, before_roboflow, name_key
from slempose.errors import FormatError
from slempose.evaluation.pose.matching import match_by_joints
from slempose.evaluation.pose.predictions import Found, Predictions, rows_by_picture
from slempose.io.images import picture_info
from slempose.io.video import is_video
from slempose.pose.examples import Example, PoseDataset, Scene
from slempose.pose.skeleton import COCO_JOINTS, UPPER_BODY


def read_predictions(path: Path, dataset: PoseDataset) -> Predictions:
    labelled = dataset.labelling.names or COCO_JOINTS
    poses = read_predicted(path, labelled)
    names = tuple(labelled)
    if dataset.labelling.people:  # Many tools give only the upper body.
        predicted = {name for pose in poses for name in pose.joints}
        names = tuple(dict.fromkeys([*UPPER_BODY.names, *(n for n in COCO_JOINTS + names if n in predicted)]))
    if poses and not any(name in names for pose in poses for name in pose.joints):
        raise FormatError(f"{path} predicts none of the labelled joints, {', '.join(names)}")
    rows = rows_by_picture(dataset.test)
    chosen, found = np.full((len(dataset.test), len(names), 3), np.nan), {}
    for picture, own in _PictureNames(path, dataset).sort(poses).items():
        values = np.array([[pose.joints.get(name, [np.nan] * 3) for name in names] for pose in own])
        if own[0].in_shares:
            values[..., :2] *= picture_info(picture[0])[:2]
        found[picture] = Found(values[..., :2], np.array([_score(pose) for pose in own]))
        subjects = [dataset.test[row] for row in rows.get(picture, [])]
        for row, column in zip(
            rows.get(picture, []), match_by_joints(subjects, names, *found[picture]), strict=True
        ):
            if column is not None:
                chosen[row] = values[column]
    return Predictions.from_joints(str(path), chosen[..., :2], chosen[..., 2], names=names, found=found)


def _score(pose: PredictedPose) -> float:
    """Its own, or else the mean confidence of its joints."""
    known = [confidence for *_, confidence in pose.joints.values() if np.isfinite(confidence)]
    return pose.score if pose.score is not None and np.isfinite(pose.score) else float(np.mean(known or [1]))


class _PictureNames:
    """The data set's pictures, under the ids and names by which the file at `path` may refer to them."""

    def __init__(self, path: Path, dataset: PoseDataset) -> None:
        self._path = path
        test: list[Example | Scene] = [*dataset.test, *dataset.test_scenes]
        every: list[Example | Scene] = [*test, *dataset.train, *dataset.scenes]
        self._tested = {picture_key(each) for each in test}
        self._test_files = {each.image for each in test}
        self._id_tables = _by_id(test), _by_id(every)
        self._by_stem: dict[str, set[Path]] = defaultdict(set)
        for file in {each.image for each in every}:
            for stem in {
                _stem(file.name),
                before_roboflow(_stem(file.name)),
                _stem(file.name).lstrip("0") or "0",
            }:
                self._by_stem[stem].add(file)
        self._folders = sorted({file.parent for file in self._test_files})
        self._resolver = Resolver()

    def sort(self, poses: Sequence[PredictedPose]) -> dict[PictureKey, list[PredictedPose]]:
        """By test picture. Poses in the data set's other pictures and frames are left out."""
        # One reading must fit the whole file: 1 may be an id, or the picture 0001.png, but not each in turn.
        ids = {pose.picture for pose in poses if pose.may_be_id}
        by_id = next((t for t in self._id_tables if all(len(t.get(each, ())) == 1 for each in ids)), {})
        names = dict.fromkeys(pose.picture for pose in poses if not (pose.may_be_id and by_id))
        files = self._files_named([*names], are_ids=bool(ids))
        sorted_poses = defaultdict(list)
        for pose in poses:
            if pose.may_be_id and by_id:
                (picture,) = by_id[pose.picture]
            elif is_video(file := files[pose.picture]) and pose.frame is None:
                raise FormatError(f"{self._path} does not say which frame of {file} each prediction is in")
            else:
                picture = file, pose.frame if is_video(file) else None
            if picture in self._tested:
                sorted_poses[picture].append(pose)
        if poses and not sorted_poses:
            raise FormatError(f"{self._path} is about no picture of the test set")
        return sorted_poses

    def _files_named(self, names: Sequence[str], *, are_ids: bool) -> dict[str, Path]:
        fits = {name: self._fitting(name) for name in names}
        if unknown := [name for name in names if not fits[name]]:
            if are_ids:  # Those that are no id either are the likeliest culprits.
                unknown.sort(key=lambda name: name in self._id_tables[1])
            raise FormatError(
                f"{self._path} is about pictures that the labels lack, such as {unknown[0]!r}: "
                "refer to all by the labels' ids, or to all by their file names"
            )
        owners: dict[Path, str] = {}
        for name, (file, *others) in fits.items():
            if others:
                raise FormatError(
                    f"{self._path}: {name!r} fits {file} and {others[0]}; name it with its folder"
                )
            if owners.setdefault(file, name) != name:
                raise FormatError(f"{self._path}: both {owners[file]!r} and {name!r} fit {file}")
        return {name: file for file, name in owners.items()}

    def _fitting(self, name: str) -> list[Path]:
        """Those of that name that share the most folders with it, and of these the test pictures."""
        if not name:
            return sorted(filter(is_video, self._test_files))
        given = PureWindowsPath(name)

        def rank(file: Path) -> tuple[object, ...]:
            pairs = zip(given.parent.parts[::-1], file.absolute().parent.parts[::-1], strict=False)
            same = [name_key(theirs) == name_key(ours) for theirs, ours in pairs]
            alike = _stem(file.name) == _stem(given.name), [*same, False].index(False)
            return *alike, file.suffix.lower() == given.suffix.lower(), file in self._test_files

        if files := self._by_stem.get(_stem(given.name)):
            best = max(map(rank, files))
            return sorted(file for file in files if rank(file) == best)
        # A tool that ran on a whole folder has also seen the pictures that nobody labelled.
        beside = (self._resolver.locate(folder / given.name) for folder in self._folders)
        return [] if name.isdecimal() else [*filter(None, beside)][:1]


def _by_id(labelled: Iterable[Example | Scene]) -> dict[str, set[PictureKey]]:
    table = defaultdict(set)
    for each in labelled:
        if each.image_id is not None:
            table[str(each.image_id)].add(picture_key(each))
    return table


def _stem(name: str) -> str:
    return name_key(Path(name).stem if is_video(Path(name)) else name)
