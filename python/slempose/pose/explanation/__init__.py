"""Why a pose was chosen: a method's score maps, survivors and modes, as arrays and as pictures."""

from dataclasses import dataclass

from slempose.io.images import Rgb
from slempose.pose.examples import Example
from slempose.pose.explanation import pictures
from slempose.pose.explanation.workings import Workings
from slempose.pose.poses import Poses

__all__ = ["Explanation", "Workings"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Explanation(Workings):
    """The inside of one subject's prediction, from `PoseModel.explain`."""

    image: Rgb
    pose: Poses
    """The prediction itself, of this subject alone."""

    @classmethod
    def of(cls, image: Rgb, pose: Poses, workings: Workings) -> "Explanation":
        return cls(image=image, pose=pose, **vars(workings))

    def draw(self, *, truth: Example | None = None) -> dict[str, Rgb]:
        """Pictures with a key: "pose", and of "scores", "max-marginals", "marginals", "cascade" and "modes"
        those that the method computes. `truth` is the subject's example in a data set; it is drawn too.
        """
        scene = pictures.Backdrop(self.image, self.pose, truth)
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
