"""Max-margin training of all modes together: the true layout must beat every other by its loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from slempose._core.dual_solver import DualSolver
from slempose.pose.arms.halves import Floats, Singles, box_at, in_image, moved, step_between, to_halves
from slempose.pose.crop import rotation
from slempose.pose.methods.llps.additions import Additions
from slempose.pose.methods.llps.chains import PARTS, TEMPLATES, Chains, patches, with_midpoints
from slempose.pose.methods.llps.cues import Planes
from slempose.pose.methods.llps.features import GRID, feature_maps
from slempose.pose.methods.llps.modes import BOX_JITTER, arm_shapes
from slempose.pose.methods.llps.samples import AlignedCrop, LabelledCrop
from slempose.runtime import map_parallel, progress

_TURN = 0.08
_LEVEL_STEP = 0.07
_RIVAL_LEVELS = (2, 3)
_LOSS_WEIGHTS = np.array([0.06, 0.04, 0.15, 0.1, 0.25, 0.1, 0.3], np.float32)
_LOSS_RAMP = (0.12, 0.45)  # In widths of the true box: no loss up to the first, and all from the second.
_RIVALS = 3
_TRUE_MODES = 2
_BATCH = 16
_REVISITS = 2
_DECAY = 0.9
_SHARED, _SIMILAR, _OWN, _SIMILARITY_REACH = 0.3, 0.5, 0.2, 0.35
_STIFFNESS_VARIANCE, _STIFFNESS_FLOOR, _BIAS_VARIANCE = 3e-4, 1e-4, 0.3


class Cuts(NamedTuple):
    """One half's true layout and its worst rivals, as `DualSolver.add` takes them."""

    filter_ids: NDArray[np.intp]
    patches: Singles
    scalar_ids: NDArray[np.intp]
    values: Floats
    losses: Floats


class AugmentedPerson(NamedTuple):
    """A training person under a random shift, scale and turn."""

    person: LabelledCrop
    box: Floats
    turn: float
    rival_step: int


@dataclass(frozen=True)
class LlpsTrainer:
    centres: Floats  # (modes, 4, 2)
    skin_table: Planes | None
    cost: float
    additions: Additions

    def round(
        self, chains: Chains, people: Sequence[AlignedCrop], random: np.random.Generator
    ) -> tuple[Chains, Chains, float]:
        """One pass over people and their boxes. Gives the last weights, their mean, and the mean hinge loss.

        Every pass sees new jitter, so old cutting planes are not kept: the weights that they led to
        are the centre of this pass's regulariser instead.
        """
        solver = self._solver(chains)
        augmentations = [_augmented(person, self.additions.augmentation, random) for person in people]
        starts = range(0, len(augmentations), _BATCH)
        filters, scalars = np.zeros_like(solver.filters()), np.zeros_like(solver.scalars())
        hinge = 0.0
        for start in progress(starts, "cutting planes", len(starts)):
            known = len(solver)
            for sides in map_parallel(partial(self._cut, chains), augmentations[start : start + _BATCH]):
                for cuts in sides:
                    solver.add(*cuts, self.cost)
            hinge += solver.visit(np.arange(known, len(solver))) / self.cost
            solver.visit(random.integers(len(solver), size=_REVISITS * (len(solver) - known)))
            chains = _with_weights(chains, solver.filters(), solver.scalars())
            filters += chains.filters.reshape(filters.shape)
            scalars += solver.scalars()
        mean = _with_weights(chains, filters / np.float32(len(starts)), scalars / np.float32(len(starts)))
        return chains, mean, hinge / len(solver)

    def _solver(self, chains: Chains) -> DualSolver:
        springs, modes = chains.stiffness.size, len(chains)
        return DualSolver(
            filters=_DECAY * chains.filters.reshape(modes * len(TEMPLATES), -1),
            coupling=self._coupling(),
            scalars=np.append(chains.stiffness, chains.biases),
            variances=np.repeat([_STIFFNESS_VARIANCE, _BIAS_VARIANCE], [springs, modes]),
            floors=np.repeat([_STIFFNESS_FLOOR, -np.inf], [springs, modes]),
        )

    def _coupling(self) -> Floats:
        """A part's filters learn from each other, the more so where the limbs beside it lie alike."""
        modes = len(self.centres)
        if not self.additions.sharing:
            return np.eye(modes * len(TEMPLATES))
        limbs = np.diff(self.centres, axis=1)
        coupling = np.zeros((modes, len(TEMPLATES), modes, len(TEMPLATES)))
        for template, (part, _) in enumerate(TEMPLATES):
            beside = limbs[:, max(part - 1, 0) // 2 : part // 2 + 1].reshape(modes, -1)
            alike = np.exp(-cdist(beside, beside, "sqeuclidean") / (2 * _SIMILARITY_REACH**2))
            coupling[:, template, :, template] = _SHARED + _SIMILAR * alike + _OWN * np.eye(modes)
        return coupling.reshape(modes * len(TEMPLATES), -1)

    def _cut(self, chains: Chains, augmentation: AugmentedPerson) -> list[Cuts]:
        person, box, turn, rival_step = augmentation
        true_level = step_between(box, person.true_box)[2]
        levels = _LEVEL_STEP * (np.rint(true_level / _LEVEL_STEP) + np.array([0, rival_step]))
        neck = in_image(np.zeros(2), box)
        points = (person.points - neck) @ rotation(turn) + neck
        shapes = to_halves(points, box_at(points[[1, 4]].mean(axis=0), np.ptp(person.true_box[::2])))
        distances = cdist(arm_shapes(shapes), arm_shapes(self.centres))
        maps = feature_maps(person.image, box, levels, self.skin_table, turn)
        truths = GRID.to_cells(with_midpoints(to_halves(points, box))[:, None], levels[:, None, None])
        cell_widths = GRID.cell * np.exp(levels - true_level)
        return [_cut_half(chains, *side, cell_widths) for side in zip(maps, truths, distances, strict=True)]


def _augmented(person: AlignedCrop, strength: float, random: np.random.Generator) -> AugmentedPerson:
    rival_step = random.choice(_RIVAL_LEVELS) * random.choice([-1, 1])
    box = moved(person.box, random.normal(0, strength * BOX_JITTER, 3))
    return AugmentedPerson(person.crop, box, random.normal(0, strength * _TURN), rival_step)


def _with_weights(chains: Chains, filters: Singles, scalars: Singles) -> Chains:
    stiffness, biases = np.split(scalars, [chains.stiffness.size])
    return replace(
        chains,
        filters=filters.reshape(chains.filters.shape),
        stiffness=stiffness.reshape(chains.stiffness.shape),
        biases=biases,
    )


def _loss_maps(truth: Floats, cell_widths: Floats) -> Singles:
    """(levels, parts, rows, cols): the loss of a part on each cell, given its (x, y) on each level."""
    x, y = (
        np.square((np.arange(count) - truth[..., axis, None]) * cell_widths[:, None, None], dtype=np.float32)
        for axis, count in enumerate(GRID.shape[::-1])
    )
    near, far = _LOSS_RAMP
    ramp = (np.sqrt(x[:, :, None] + y[..., None]) - near).clip(0, far - near)
    return ramp * (_LOSS_WEIGHTS / (far - near))[:, None, None]


def _cut_half(chains: Chains, maps: Singles, truth: Floats, distances: Floats, cell_widths: Floats) -> Cuts:
    """The first level is the true one. Of the modes nearest the truth, the best-scoring counts as true."""
    true_cells = np.rint(truth[0]).astype(np.int32)
    true_patches = patches(maps[0], true_cells)
    nearest = np.argsort(distances)[:_TRUE_MODES]
    nearest = nearest[distances[nearest] <= 1.3 * distances[nearest[0]]]
    true_mode = max(nearest, key=lambda mode: chains.score(mode, true_cells, true_patches))

    loss_maps = _loss_maps(truth, cell_widths)
    found = chains.search(maps, np.arange(len(chains)), loss_maps)
    chosen = [(true_mode, true_cells, true_patches, 0.0)]
    for mode in np.argsort(-found.scores.max(axis=0))[:_RIVALS]:
        level = found.scores[:, mode].argmax()
        cells = found.cells[level, mode]
        loss = loss_maps[level, range(len(PARTS)), cells[:, 1], cells[:, 0]].sum()
        chosen.append((mode, cells, patches(maps[level], cells), loss))

    modes = np.array([mode for mode, *_ in chosen])[:, None]
    springs = chains.stiffness[0].size
    return Cuts(
        filter_ids=modes * len(TEMPLATES) + np.arange(len(TEMPLATES)),
        patches=np.array([seen for _, _, seen, _ in chosen]).reshape(len(chosen), len(TEMPLATES), -1),
        scalar_ids=np.hstack([modes * springs + np.arange(springs), chains.stiffness.size + modes]),
        values=np.array([np.append(chains.stretches(mode, cells), 1) for mode, cells, *_ in chosen]),
        losses=np.array([loss for *_, loss in chosen]),
    )
