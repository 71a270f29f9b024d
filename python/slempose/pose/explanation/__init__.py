"""Why a pose was chosen: a method's score maps, survivors and modes, as arrays and as pictures."""

from dataclasses import dataclass, fields, replace

from slempose.errors import InputError
from slempose.io.images import Rgb
from slempose.pose.examples import Example
from slempose.pose.explanation import pictures
from slempose.pose.explanation.workings import Workings
from slempose.pose.poses import Poses

__all__ = ["Explanation", "Workings"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Explanation(Workings):
    """The inside of one subject's prediction, from `PoseModel.explain`."""

    image: Rgb
    pose: Poses
    """The prediction itself, of this subject alone."""
    own_sides: bool = False
    """Whether the model names the subject's own left and right, even from behind."""

    @classmethod
    def of(cls, image: Rgb, pose: Poses, workings: Workings, *, own_sides: bool) -> "Explanation":
        return cls(image=image, pose=pose, own_sides=own_sides, **vars(workings))

    def __repr__(self) -> str:
        sizes = {each.name: len(getattr(self, each.name)) for each in fields(Workings)}
        held = [f"{name} ({size})" for name, size in sizes.items() if size]
        return f"<Explanation with {', '.join(['pose', *held])}>"

    def sided(self, truth: Example) -> Example:
        """The labels, with left and right as the model means them."""
        if not isinstance(truth, Example):
            raise InputError(
                f"truth must be a slempose.Example(image=, box=, joints=), not {type(truth).__name__}"
            )
        return replace(truth, joints=truth.true_sides) if self.own_sides and truth.true_sides else truth

    def draw(self, *, truth: Example | None = None) -> dict[str, Rgb]:
        """Pictures with a key: "pose", and of "scores", "max-marginals", "marginals", "cascade" and "modes"
        those that the method computes. `truth` is the subject's example in a data set; it is drawn too.
        """
        scene = pictures.Backdrop(self.image, self.pose, None if truth is None else self.sided(truth))
        drawn = {"pose": pictures.draw_pose(scene)}
        for name, maps, meaning in (
            ("scores", self.scores, "Each part's own score"),
            ("max-marginals", self.max_marginals, "The best whole pose's score, with the part held"),
            ("marginals", self.marginals, "The log probability of each part"),
        ):
            if maps:
                drawn[name] = pictures.draw_maps(scene, maps, self.placements, meaning)
        if self.levels:
            drawn["cascade"] = pictures.draw_levels(scene, self.levels)
        if self.modes:
            drawn["modes"] = pictures.draw_choices(scene, self.modes)
        return drawn
