"""Events in, verdicts out: the learners and the engine that feeds and scores them."""

from .learners import MODELS, load_model, make_model, save_model
from .learners.base import Learner
from .learners.baselines import Majority, NoChange
from .learners.naive_bayes import NaiveBayes
from .learners.templates import Cosine, Euclidean

__all__ = [
    "MODELS",
    "Cosine",
    "Euclidean",
    "Learner",
    "Majority",
    "NaiveBayes",
    "NoChange",
    "load_model",
    "make_model",
    "save_model",
]
