"""AdamW with linear decay, validation after each epoch, early stopping and resuming.

A step's documents, rate and random numbers depend only on the seed and the step's number. So a
resumed run repeats an unbroken one, and any number of processes take the same steps.
"""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list

from kpnb.errors import InputError
from kpnb.progress import Progress, say
from kpnb.training.state import History, State

SAVE_SECONDS = 60
SAVE_SHARE = 0.05  # of the time; a large model saves less often
GRADIENT_NORM = 1.0


class Sized(Protocol):
    @property
    def label_count(self) -> int:
        """The number of loss terms."""

    @property
    def token_count(self) -> int:
        """The cost of a pass, for the time estimate."""


E = TypeVar("E", bound=Sized)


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

    def steps(self, documents: int) -> list[np.ndarray]:
        """The documents of every step of the run."""
        steps = []
        for epoch in range(self.epochs):
            order = np.random.default_rng([self.seed, epoch]).permutation(documents)
            steps += [order[i : i + self.step_size] for i in range(0, documents, self.step_size)]
        return steps

    def rate(self, step: int, steps: int) -> float:
        if step < self.warmup_steps:
            return self.learning_rate * (step + 1) / self.warmup_steps
        return self.learning_rate * (steps - step) / (steps - self.warmup_steps)


def fit(
    accelerator: Accelerator,
    summed_loss: torch.nn.Module,
    example: Callable[[int, float], E],
    documents: int,
    schedule: Schedule,
    *,
    validate: Callable[[], dict[str, float]],
    choose_by: str,
    state_path: Path,
) -> History:
    """Train `summed_loss` in place, and leave the main process with the best epoch's weights.

    `summed_loss` maps a list of examples to the sum of their loss terms. `example(i, done)` is
    document `i` as it is shown when the share `done` of the steps is over.
    """
    steps = schedule.steps(documents)
    epoch_steps = len(steps) // schedule.epochs

    def batch(step: int) -> list[E]:
        return [example(int(i), step / len(steps)) for i in steps[step]]

    summed_loss.to(accelerator.device)
    weights = {name: w for name, w in summed_loss.named_parameters() if w.requires_grad}
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.0)
    state = State(state_path, weights, optimiser)
    if state_path.exists():
        state.load()
    history, main = state.history, accelerator.is_main_process
    first = len(history.losses)
    if first and main:
        say(f"Resuming after step {first} of {len(steps)}.")
    shared = accelerator.prepare(summed_loss)

    costs = [sum(e.token_count for e in batch(step)) for step in range(len(steps))]
    start = time.monotonic() - history.seconds
    next_save = time.monotonic() + SAVE_SECONDS
    with Progress("Training", sum(costs), done=sum(costs[:first]), shown=main) as progress:
        for step in range(first, len(steps)):
            if len(history.validations) - history.best_epoch >= schedule.patience:
                break
            entropy = np.random.SeedSequence([schedule.seed, step, accelerator.process_index])
            torch.manual_seed(int(entropy.generate_state(1)[0]))
            shared.train()
            loss = accumulate(accelerator, shared, batch(step), schedule.pass_size)
            if not math.isfinite(loss):
                raise InputError(f"The loss is {loss} at step {step + 1}. Lower learning_rate.")
            accelerator.clip_grad_norm_(weights.values(), GRADIENT_NORM)
            optimiser.param_groups[0]["lr"] = schedule.rate(step, len(steps))
            optimiser.step()
            optimiser.zero_grad()
            history.losses.append(loss)
            recent = np.mean(history.losses[-20:])
            progress.advance(costs[step], f"step {step + 1} of {len(steps)}, loss {recent:.3f}")

            epoch_ended = (step + 1) % epoch_steps == 0
            if epoch_ended:
                shared.eval()
                scores = broadcast_object_list([validate() if main else None])[0]
                _note_epoch(state, scores | {"step": step + 1}, choose_by, main)
            now = time.monotonic()
            history.seconds = now - start
            if main and (epoch_ended or now >= next_save):
                state.save()
                next_save = now + max(SAVE_SECONDS, (time.monotonic() - now) / SAVE_SHARE)
    state.restore_best()
    summed_loss.eval()
    return history


def accumulate(
    accelerator: Accelerator, summed_loss: torch.nn.Module, batch: Sequence[E], pass_size: int
) -> float:
    """Add the gradient of the batch's mean token loss, however it is split, and return the loss."""
    processes = accelerator.num_processes
    weight = processes / sum(e.label_count for e in batch)  # processes average their gradients
    mine = list(batch[accelerator.process_index :: processes])
    if not mine:  # every process has to join the exchange of gradients
        mine, weight = [batch[0]], 0.0
    total = torch.zeros((), device=accelerator.device)
    for i in range(0, len(mine), pass_size):
        with accelerator.no_sync(summed_loss) if i + pass_size < len(mine) else nullcontext():
            loss = summed_loss(mine[i : i + pass_size]) * weight
            loss.backward()
        total += loss.detach()
    return float(accelerator.reduce(total, "mean"))


def _note_epoch(state: State, scores: dict[str, float], choose_by: str, main: bool) -> None:
    history = state.history
    if all(scores[choose_by] > earlier[choose_by] for earlier in history.validations):
        history.best_epoch = len(history.validations) + 1
        if main:
            state.keep_best()
    history.validations.append(scores)
    if main:
        shown = ", ".join(f"{name} {v:.3f}" for name, v in scores.items() if name != "step")
        say(f"Epoch {len(history.validations)} on validation data: {shown}")
