"""From a picture to a few hundred states for each limb: what CPS and the video model both start with."""

from dataclasses import dataclass

from slempose.io.archive import State, Stored
from slempose.pose.methods.cps.cascade import Cascade, Survivors
from slempose.pose.methods.cps.channels import Appearance
from slempose.pose.methods.cps.cliques import Pairs, describe_pairs
from slempose.pose.methods.cps.cues import ImageCues
from slempose.pose.methods.cps.detectors import Detectors, Responses


@dataclass(frozen=True, eq=False)
class Pruner:
    detectors: Detectors
    cascade: Cascade

    def prune(self, appearance: Appearance) -> tuple[Responses, list[list[Survivors]]]:
        """The detectors' maps, and the survivors by level and part."""
        responses = self.detectors.respond(appearance.planes)
        return responses, list(self.cascade.run(responses.whole_parts()))

    def describe(self, appearance: Appearance) -> tuple[Responses, list[Survivors], dict[int, Pairs]]:
        """Contours and segments are costly, so only the last level's survivors meet them."""
        responses, levels = self.prune(appearance)
        pairs = describe_pairs(ImageCues.of(appearance), levels[-1], responses, self.cascade.geometry.rests)
        return responses, levels[-1], pairs

    def state(self) -> State:
        return {"detectors": self.detectors.state(), "cascade": self.cascade.state()}

    @classmethod
    def from_state(cls, stored: Stored) -> "Pruner":
        return cls(
            Detectors.from_state(stored.section("detectors")), Cascade.from_state(stored.section("cascade"))
        )
