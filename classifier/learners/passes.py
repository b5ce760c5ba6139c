"""What a learner remembers of each pass that is under way."""

import numpy as np

from ...broker.events import Floats


class Passes:
    """A row of working memory per open contact. The engine assigns the rows; the learner fills them."""

    def __init__(self) -> None:
        self.memory: Floats = np.zeros((0, 0))
        self.layout = (0, 0)  # the numbers of classes and features that the rows were written for

    def reserve(self, slots: int) -> None:
        if slots > len(self.memory):
            self.memory = np.pad(self.memory, ((0, slots + slots // 4 - len(self.memory)), (0, 0)))

    def laid_out(self, layout: tuple[int, int], width: int) -> Floats:
        """Evidence gathered before a class or feature was known cannot be compared, so pooling restarts."""
        if layout != self.layout or width != self.memory.shape[1]:
            self.memory, self.layout = np.zeros((len(self.memory), width)), layout
        return self.memory
