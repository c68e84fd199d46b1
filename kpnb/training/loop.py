"""Adam with a schedule, validation, early stopping and resuming.

A step's documents, rate and random numbers depend only on the seed and the step's number. So a
resumed run repeats an unbroken one, and any number of processes take the same steps.
"""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list

from kpnb.errors import InputError
from kpnb.progress import Progress, say
from kpnb.training.schedule import Schedule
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
    """Train `summed_loss` in place, and leave the main process with the weights that validate best.

    `summed_loss` maps a list of examples to the sum of their loss terms. `example(i, done)` is
    document `i` as it is shown when the share `done` of the steps is over. The best
    `choose_by` is the highest, or the lowest if it is `loss`.
    """
    steps = schedule.steps(documents)

    def batch(step: int) -> list[E]:
        return [example(int(i), step / len(steps)) for i in steps[step]]

    summed_loss.to(accelerator.device)
    weights = {name: w for name, w in summed_loss.named_parameters() if w.requires_grad}
    optimiser = torch.optim.AdamW(
        weights.values(), betas=schedule.betas, eps=schedule.epsilon, weight_decay=0.0, fused=True
    )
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
            setbacks = _new_bests(history, choose_by).count(False)
            optimiser.param_groups[0]["lr"] = schedule.rate(step, len(steps), setbacks)
            optimiser.step()
            optimiser.zero_grad()
            history.losses.append(loss)
            recent = np.mean(history.losses[-20:])
            progress.advance(costs[step], f"step {step + 1} of {len(steps)}, loss {recent:.3f}")

            if validating := schedule.validates(step + 1, len(steps)):
                shared.eval()
                scores = broadcast_object_list([validate() if main else None])[0]
                _note_validation(state, scores | {"step": step + 1}, choose_by, main)
            now = time.monotonic()
            history.seconds = now - start
            if main and (validating or now >= next_save):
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


def _new_bests(history: History, choose_by: str) -> list[bool]:
    """For each validation, whether it beat all before it."""
    sign = -1 if choose_by == "loss" else 1
    values = [sign * scores[choose_by] for scores in history.validations]
    return [value > max(values[:i], default=-math.inf) for i, value in enumerate(values)]


def _note_validation(state: State, scores: dict[str, float], choose_by: str, main: bool) -> None:
    history = state.history
    history.validations.append(scores)
    if _new_bests(history, choose_by)[-1]:
        history.best_epoch = len(history.validations)
        if main:
            state.keep_best()
    if main:
        shown = ", ".join(f"{name} {v:.3f}" for name, v in scores.items() if name != "step")
        say(f"Validation {len(history.validations)}: {shown}")
