"""Stretchable Ensembles: candidates from the CPS cascade, motion cues, and six trees over time."""

from slempose.pose.methods.stretchable.model import StretchableEnsemble

MODEL = StretchableEnsemble
