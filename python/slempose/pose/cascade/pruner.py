"""The detectors and the cascade together."""

from dataclasses import dataclass

from slempose.io.archive import State, Stored
from slempose.pose.cascade.channels import Channels
from slempose.pose.cascade.detectors import Detectors, Responses
from slempose.pose.cascade.levels import Cascade, Survivors


@dataclass(frozen=True, eq=False)
class Pruner:
    detectors: Detectors
    cascade: Cascade

    def prune(self, channels: Channels) -> tuple[Responses, list[list[Survivors]]]:
        """The detectors' maps, and the survivors by level and part."""
        responses = self.detectors.respond(channels.planes)
        return responses, list(self.cascade.run(responses.whole_parts()))

    def state(self) -> State:
        return {"detectors": self.detectors.state(), "cascade": self.cascade.state()}

    @classmethod
    def from_state(cls, stored: Stored) -> "Pruner":
        return cls(
            Detectors.from_state(stored.section("detectors")), Cascade.from_state(stored.section("cascade"))
        )
