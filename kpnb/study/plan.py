"""Every run of the study at each scale. A run comes after those that it needs."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from kpnb.options import Scale
from kpnb.study.parameters.chatting import GPT


@dataclass(frozen=True)
class Step:
    name: str
    notebook: str
    params: dict[str, Any]  # those that are not the notebook's defaults at the scale
    minutes: int | None = None  # on two cores; unknown for what has never run
    requests: int = 0  # to a paid service, at least
    needs: tuple[str, ...] = ()


SYSTEMS: dict[str, dict[str, Any]] = {
    "tatrans-seq": {"decoder": "seq"},
    "transformer": {"system": "transformer"},
    "tatrans-seq-no-title": {"decoder": "seq", "title_attention": False},
    "tatrans-seq-no-codes": {"decoder": "seq", "codes": False},
    "tatrans-set": {},
    "catseq": {"system": "catseq"},
    "catseqtg": {"system": "catseqtg"},
    "copyrnn": {"system": "copyrnn"},
}
CHINESE = ("tatrans-set", "transformer")
_FLAN = {
    "base_model": "google/flan-t5-base",
    "frozen_layers": 6,
    "learning_rate": 8e-4,
    "batch_size": 40,
    "pass_size": 8,
    "epochs": 1,
    "short_share": 0,
    "test": [],
}
_ALL_TESTS = ["kpbiomed", "duc2001", "general_goals"]
_ABLATIONS = ("keyphrase_only", "relevance_only", "no_goal")
_FINE_TUNED = {
    "facebook/bart-base": ("multi_task", *_ABLATIONS),
    "facebook/bart-large": ("multi_task", "no_goal"),
    "google/flan-t5-large": ("multi_task",),
    "google/flan-t5-xl": ("multi_task",),
}
_VALID_ROWS = {"kptimes": 392, "kpbiomed": 404}  # the relevant ones
_TEST_ROWS = 3836 + 1642 + 4136 + 4988  # each is asked once and judged, as is an irrelevant one
_LENGTHS = 8


def plan(scale: Scale) -> list[Step]:
    return {"smoke": _smoke, "cpu": _cpu, "paper": _paper}[scale]()


def _name(*parts: object) -> str:
    return "-".join(str(part).rpartition("/")[2] for part in parts).replace("_", "-")


def _smoke() -> list[Step]:
    """Each notebook once."""
    return [
        Step("quickstart", "00_quickstart", {}, 1),
        Step("benchmark", "01_build_dataset", {}, 1),
        Step("finetune", "02_finetune", {}, 1),
        Step("tatrans", "03_tatrans", {}, 1),
        Step("prompting", "04_prompting", {}, 1),
        Step("sensitivity", "05_sensitivity", {}, 1),
        Step("monkeypox", "06_monkeypox", {"model": "finetune"}, 1, needs=("finetune",)),
        Step("tfidf", "08_peers", {}, 1),
        Step("speed", "09_speed", {"model": "finetune"}, 1, needs=("finetune",)),
        Step("figures", "07_figures", {}, 1),
    ]


def _cpu() -> list[Step]:
    short, peers = {"epochs": 1, "short_share": 1}, {"keybert": 20, "yake": 11, "tfidf": 3}
    one_pass, chinese = {"documents": 64_000, "epochs": 1}, {"dataset": "cnki_mixed", "epochs": 8}
    return [
        Step("quickstart", "00_quickstart", {}, 1),
        Step("bart-multi-task", "02_finetune", {"test": _ALL_TESTS}, 75),
        *(
            Step(
                _name("bart-short", objective), "02_finetune", short | {"objective": objective}, 30
            )
            for objective in _ABLATIONS
        ),
        *_default_model(),
        *(Step(peer, "08_peers", {"model": peer}, minutes) for peer, minutes in peers.items()),
        Step("speed", "09_speed", {}, 10),
        Step("smollm2-prompting", "04_prompting", {}, 60),
        Step("smollm2-sensitivity", "05_sensitivity", {}, 10),
        Step("smollm2-benchmark", "01_build_dataset", {}, 25),
        *(Step(name, "03_tatrans", params | one_pass, 10) for name, params in SYSTEMS.items()),
        *(
            Step(f"{peer}-acm-cr", "08_peers", {"model": peer, "dataset": "acm_cr"}, 3)
            for peer in ("tfidf", "yake")
        ),
        *(Step(f"chinese-{name}", "03_tatrans", SYSTEMS[name] | chinese, 5) for name in CHINESE),
        Step("monkeypox", "06_monkeypox", {"phrase_posts": 20}, 20),
    ]


def _default_model() -> list[Step]:
    """Each round goes on from the one before. Only the last sees test data."""
    mixed = {
        "extra": ["general_goals", "short_texts", "short_texts"],
        "learning_rate": 6e-4,
        "short_share": 0.85,
        "short_tokens": 256,
        "calibrate": True,
        "alternatives": 4,
        "test": _ALL_TESTS,
    }
    rounds: dict[str, tuple[dict[str, Any], int]] = {
        "flan-t5-kpbiomed": ({"epochs": 2, "short_share": 1}, 35),
        "flan-t5-general": ({"dataset": "general_goals", "learning_rate": 6e-4}, 12),
        "flan-t5-default": (mixed, 60),
    }
    steps: list[Step] = []
    for name, (own, minutes) in rounds.items():
        before = tuple(step.name for step in steps[-1:])
        start = {"start_from": before[0]} if before else {}
        steps.append(Step(name, "02_finetune", _FLAN | start | own, minutes, needs=before))
    return steps


def _paper() -> list[Step]:
    steps = [Step("paper-benchmark", "01_build_dataset", {}, requests=2 * 2000)]
    for (base, objectives), dataset in product(_FINE_TUNED.items(), _VALID_ROWS):
        for objective in objectives:
            params = {"base_model": base, "objective": objective, "dataset": dataset}
            steps.append(Step(_name("paper", base, objective, dataset), "02_finetune", params))
    for short, model in GPT.items():
        name, params = _name("paper", short), {"models": model}
        steps.append(Step(f"{name}-prompting", "04_prompting", params, requests=3 * _TEST_ROWS))
        for dataset, rows in _VALID_ROWS.items():
            params, sweep = {"model": model, "dataset": dataset}, f"{name}-sensitivity-{dataset}"
            steps.append(Step(sweep, "05_sensitivity", params, requests=_LENGTHS * rows))
    for (name, settings), seed in product(SYSTEMS.items(), range(3)):
        steps.append(Step(f"paper-{name}-seed{seed}", "03_tatrans", settings | {"seed": seed}))
    chinese, detector = {"dataset": "cnki_mixed"}, "paper-flan-t5-large-multi-task-kpbiomed"
    return [
        *steps,
        *(Step(f"paper-chinese-{name}", "03_tatrans", SYSTEMS[name] | chinese) for name in CHINESE),
        Step("paper-monkeypox", "06_monkeypox", {"model": detector}, needs=(detector,)),
    ]
