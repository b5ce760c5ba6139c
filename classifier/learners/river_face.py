"""What River's evaluation and pipelines ask of a model, beyond learning and predicting."""

import functools
import sys
from typing import Any

from . import state


class RiverFace:
    """Lets a learner pass as a River classifier. River is never imported here: it is used if it is loaded."""

    state: Any
    _supervised = True
    _multiclass = True

    def __init__(self) -> None:
        if "river.base" in sys.modules:
            sys.modules["river.base"].Classifier.register(RiverFace)

    @property
    def _last_step(self) -> Any:
        """River judges a model by the type of this, so evaluation works even if River is imported later."""
        if "river.base" not in sys.modules:
            raise AttributeError("_last_step")
        return _stand_in()

    @property
    def _raw_memory_usage(self) -> int:
        return sum(array.nbytes for _, array in state.arrays(self.state))


@functools.cache
def _stand_in() -> Any:
    base: Any = sys.modules["river.base"].Classifier
    return type("Learner", (base,), {"learn_one": None, "_multiclass": True})()
