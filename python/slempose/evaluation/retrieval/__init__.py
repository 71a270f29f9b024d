"""Mean average precision, the choice of parameters, and comparisons of descriptors and methods."""

from slempose.evaluation.retrieval.metrics import average_precision, mean_average_precision

__all__ = ["average_precision", "mean_average_precision"]
