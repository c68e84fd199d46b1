"""Spreading chunks over the processes that `accelerate launch` or `torchrun` started."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Processes:
    """A lone process imports nothing. Only the main one of several gets the results."""

    def __init__(self, device: str = "auto") -> None:
        self.count, self.index, self.device = int(os.getenv("WORLD_SIZE", "1")), 0, device
        if self.count > 1:
            from accelerate import PartialState

            from kpnb.hardware import choose_device

            state = PartialState(cpu=choose_device(device).type == "cpu")
            self.index, self.device = state.process_index, str(state.device)

    @property
    def main(self) -> bool:
        return self.index == 0

    def gather(self, value: T) -> list[T]:
        if self.count == 1:
            return [value]
        from accelerate.utils import gather_object

        return gather_object([value])

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, R]]:
        """Each item with its result, in order. Every process has to run through the same items."""
        items = iter(items)
        while turn := list(islice(items, self.count)):
            mine = [work(item) for item in turn[self.index : self.index + 1]]
            results = [result for part in self.gather(mine) for result in part]
            yield from zip(turn, results, strict=True) if self.main else ()
