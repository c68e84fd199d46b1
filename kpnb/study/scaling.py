"""`kpnb bench scaling`: how time and memory grow with goals, documents and length."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import kpnb
from kpnb.progress import say
from kpnb.schema import Instance, by_document

GOAL_COUNTS = (1, 2, 4, 8, 16, 32, 64)
CORPUS_SIZES = (1, 1000, 10_000)  # the first shows the cost of starting
JOINED = (1, 10, 100)


def scaling(model_name: str, rows: Sequence[Instance], count: int) -> dict[str, Any]:
    """The goals are the commonest in the data. A short document is a title."""
    documents = [replace(group[0].document, goals=()) for group in by_document(rows)]
    goals = [str(goal) for goal, _ in Counter(row.goal for row in rows).most_common()]
    titles = [document.title or document.text[:100] for document in documents]
    texts = [document.text for document in documents]
    jobs = {f"{size} short documents": list(islice(cycle(titles), size)) for size in CORPUS_SIZES}
    jobs |= {f"1 document of {n} joined": [" ".join(texts[:n])] for n in JOINED}
    # These come first: a child process starts from its parent's peak of memory.
    commands = {name: _command(name, job, goals[0], model_name) for name, job in jobs.items()}

    model, by_goals = kpnb.load(model_name), {}
    model.predict(documents[0], goals[0])
    for number in (n for n in GOAL_COUNTS if n <= len(goals)):
        say(f"Timing {number} goals.")
        start = time.perf_counter()
        model.predict(documents[:count], goals[:number])
        by_goals[number] = (time.perf_counter() - start) / len(documents[:count])
    return {"seconds_a_document_by_goals": by_goals, "commands": commands}


def _command(name: str, texts: Sequence[str], goal: str, model_name: str) -> dict[str, float]:
    """One `kpnb predict` in a process of its own, start-up included."""
    say(f"Timing {name}.")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "in.jsonl")
        file.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        command = [sys.executable, "-m", "kpnb", "predict", str(file), f"--goal={goal}"]
        command += [f"--model={model_name}", "-o", str(file.with_name("out.jsonl"))]
        start = time.perf_counter()
        with subprocess.Popen(command) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return {"seconds": time.perf_counter() - start, "peak_gb": _gigabytes(usage)}


def own_peak_gigabytes() -> float | None:
    if sys.platform == "win32":
        return None
    import resource

    return _gigabytes(resource.getrusage(resource.RUSAGE_SELF))


def _gigabytes(usage: Any) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
