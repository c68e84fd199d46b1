"""Progress on standard error: a bar in a terminal, occasional plain lines anywhere else."""

import sys
import time

from tqdm import tqdm

LINE_SECONDS = 20


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
    sys.stderr.flush()


class Progress:
    """Counts work towards a total and estimates the time left. Short jobs show nothing."""

    def __init__(self, label: str, total: int, *, done: int = 0, shown: bool = True) -> None:
        self._label, self._total, self._first, self._done = label, total, done, done
        self._start = self._last_line = time.monotonic()
        self._lines = shown and not sys.stderr.isatty()
        self._bar = tqdm(
            desc=label,
            total=total,
            initial=done,
            delay=2,
            leave=False,
            disable=self._lines or not shown,
            bar_format="{l_bar}{bar}| {elapsed} gone, {remaining} left{postfix}",
        )

    def advance(self, amount: int, note: str = "") -> None:
        self._done += amount
        self._bar.set_postfix_str(note, refresh=False)
        self._bar.update(amount)
        now = time.monotonic()
        if self._lines and now - self._last_line >= LINE_SECONDS and self._done > self._first:
            self._last_line = now
            left = (now - self._start) * (self._total - self._done) / (self._done - self._first)
            parts = [f"{self._done / self._total:.0%}", note, f"{tqdm.format_interval(left)} left"]
            say(f"{self._label}: {', '.join(filter(None, parts))}")

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.close()
