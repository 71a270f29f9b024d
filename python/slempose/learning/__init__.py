"""Learners that know nothing of poses or pictures."""

from slempose.learning.classifier import BoostedClassifier

__all__ = ["BoostedClassifier"]
