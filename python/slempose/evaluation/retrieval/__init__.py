"""Mean average precision, the choice of parameters, and comparisons of descriptors and methods."""

from slempose.evaluation.retrieval.comparison import RetrievalResult, evaluate_retrieval
from slempose.evaluation.retrieval.copies import altered_copies
from slempose.evaluation.retrieval.distractors import DistractorResult, evaluate_distractors
from slempose.evaluation.retrieval.metrics import mean_average_precision
from slempose.evaluation.retrieval.report import plot_retrieval
from slempose.evaluation.retrieval.trial import RetrievalScore
from slempose.evaluation.retrieval.tuning import Tuning, tune_slem

__all__ = [
    "DistractorResult",
    "RetrievalResult",
    "RetrievalScore",
    "Tuning",
    "altered_copies",
    "evaluate_distractors",
    "evaluate_retrieval",
    "mean_average_precision",
    "plot_retrieval",
    "tune_slem",
]
