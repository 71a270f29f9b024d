"""Learners that know nothing of poses or pictures."""
