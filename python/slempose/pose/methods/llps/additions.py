"""What our training adds to the published one. Experiments switch these off; `slempose train` does not."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Additions:
    colour: bool = True
    """Colour cues beside HOG."""
    alignment: bool = True
    """Moving the given box onto the shoulders."""
    augmentation: bool = True
    """New shifts, scales and turns in each round, and rare arms drawn more often."""
    sharing: bool = True
    """A prior under which similar modes share what they learn."""
