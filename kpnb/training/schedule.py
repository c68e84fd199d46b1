"""Which documents a step takes, at what rate, and when to validate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

SORTED_STEPS = 50  # so many steps' documents are sorted by length together


@dataclass(frozen=True)
class Schedule:
    """Sizes count documents: `step_size` in one update, `pass_size` in one forward pass."""

    epochs: int
    step_size: int
    pass_size: int
    learning_rate: float
    warmup_steps: int
    patience: int
    seed: int
    lengths: Sequence[int] = ()  # if given, a step takes documents of about one length
    halving: bool = False  # after each validation without a new best, in place of linear decay
    validation_steps: int = 0  # from the second epoch on; 0 validates after each epoch
    betas: tuple[float, float] = (0.9, 0.999)
    epsilon: float = 1e-8

    def steps(self, documents: int) -> list[np.ndarray]:
        """The documents of every step of the run."""
        steps, size, lengths = [], self.step_size, np.array(self.lengths)
        for epoch in range(self.epochs):
            generator = np.random.default_rng([self.seed, epoch])
            order = generator.permutation(documents)
            starts = np.arange(0, documents, size)
            if len(lengths):
                pools = np.arange(documents) // (SORTED_STEPS * size)
                order = order[np.lexsort([lengths[order], pools])]
                generator.shuffle(starts)
            steps += [order[i : i + size] for i in starts]
        return steps

    def rate(self, step: int, steps: int, setbacks: int = 0) -> float:
        """`setbacks` counts the validations so far that gave no new best."""
        if step < self.warmup_steps:
            return self.learning_rate * (step + 1) / self.warmup_steps
        if self.halving:
            return self.learning_rate / 2**setbacks
        return self.learning_rate * (steps - step) / (steps - self.warmup_steps)

    def validates(self, done: int, steps: int) -> bool:
        """Whether to validate once `done` steps are over."""
        epoch = steps // self.epochs
        if not 0 < self.validation_steps < epoch:
            return done % epoch == 0
        return done == steps or (done > epoch and done % self.validation_steps == 0)
