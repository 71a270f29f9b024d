"""Cascaded pictorial structures: detectors, then a cascade, then cues and cliques."""

from slempose.pose.methods.cps.model import CascadedPictorialStructures

MODEL = CascadedPictorialStructures
