"""Event detection (MetaKP's application): a post has an event if P(<n/a>) is below a threshold.

Departures from the paper: it says "above", which would flag the least relevant posts; each event
can have its own threshold; and an event can have several phrasings, of which the likeliest counts.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from kpnb.answering.model import Model
from kpnb.errors import InputError
from kpnb.events.posts import Post
from kpnb.metrics.resampling import interval

Events = Mapping[str, Sequence[str]]  # each name with its phrasings

PAPER_THRESHOLD, EVEN_THRESHOLD = 0.001, 0.5
PAPER_EVENTS = {
    "infect": ["disease infection"],
    "spread": ["epidemic spread"],
    "prevent": ["epidemic prevention"],
    "control": ["epidemic control"],
    "symptom": ["symptom"],
    "cure": ["recover from disease"],
    "death": ["death from epidemic"],
}


def named_events(texts: Iterable[str]) -> Events:
    """Each text is `goal` or `name=goal`. A repeated name gains phrasings."""
    events: dict[str, list[str]] = {}
    for text in texts:
        name, named, goal = map(str.strip, text.partition("="))
        if not name or (named and not goal):
            raise InputError(f"{text!r} is neither a goal nor name=goal.")
        name = next((known for known in events if known.casefold() == name.casefold()), name)
        events[name] = list(dict.fromkeys([*events.get(name, []), goal or name]))
    return events or PAPER_EVENTS


def refusals(model: Model, posts: Sequence[Post], events: Events) -> pd.DataFrame:
    """P(<n/a>) with a row for each post and a column for each goal, from one decoder step."""
    goals = list(dict.fromkeys(goal for own in events.values() for goal in own))
    answers = model._judge().predict([post.document for post in posts], goals)
    relevances = np.array([answer.relevance for answer in answers]).reshape(len(posts), -1)
    return pd.DataFrame(1 - relevances, columns=goals).round(6)


def by_event(chances: pd.DataFrame, events: Events) -> pd.DataFrame:
    return pd.DataFrame({name: chances[list(own)].min(axis=1) for name, own in events.items()})


def _f1_sums(found: pd.DataFrame, labels: pd.DataFrame) -> np.ndarray:
    given, wanted = found.loc[labels.index, labels.columns].to_numpy(), labels.to_numpy()
    return np.stack([2 * (given & wanted).sum(1), given.sum(1) + wanted.sum(1)], 1)


def _f1(sums: np.ndarray) -> float:
    return float(sums[:, 0].sum() / max(1, sums[:, 1].sum()))


def micro_f1(found: pd.DataFrame, labels: pd.DataFrame) -> float:
    return _f1(_f1_sums(found, labels))


def rule_scores(rules: Mapping[str, pd.DataFrame], labels: pd.DataFrame) -> pd.DataFrame:
    """Each rule's micro-F1, with a 95% bootstrap interval over posts."""
    sums = {rule: _f1_sums(found, labels) for rule, found in rules.items()}
    rows = [[rule, _f1(own), *interval(own, _f1)] for rule, own in sums.items()]
    return pd.DataFrame(rows, columns=["rule", "micro_f1", "low", "high"])


def fit_thresholds(chances: pd.DataFrame, labels: pd.DataFrame) -> pd.Series:
    """The thresholds with the best micro-F1 on the labelled posts. One of 0 detects nothing.

    At a micro-F1 of f, a detection is worth 2 - f if right and -f if wrong, whatever its event. So
    each event's best cut is found alone, and f rises until it is the highest (Dinkelbach's method).
    """
    chances, best = chances.loc[labels.index], 0.0
    while True:
        cuts = {}
        for event in labels:
            worth = (2 * labels[event] - best).groupby(chances[event]).sum().cumsum()
            values, top = np.append(worth.index, 1.0), int(worth.argmax())
            cuts[event] = values[top : top + 2].mean() if worth.iloc[top] > 0 else 0.0
        thresholds = pd.Series(cuts)
        if (score := micro_f1(chances < thresholds, labels)) <= best + 1e-12:
            return thresholds
        best = score


def daily(posts: Sequence[Post], found: pd.DataFrame) -> pd.DataFrame:
    """A row for each event and each day from the first post to the last."""
    stamps = pd.DatetimeIndex([post.day for post in posts])
    groups = found.set_axis(stamps).resample("D")
    table = groups.sum().rename_axis(index="date", columns="event").stack().rename("detections")
    table = table.reset_index().join(groups.size().rename("posts"), on="date")
    share = table["detections"] / table["posts"]
    return table.assign(date=table["date"].dt.date, share=share.round(6))


def supporting_phrases(
    model: Model, posts: Sequence[Post], events: Events, chances: pd.DataFrame, found: pd.DataFrame
) -> dict[tuple[date, str], Counter[str]]:
    """By day and event, how many detected posts give each phrase. Only these are decoded."""
    likeliest = {name: chances[list(own)].idxmin(axis=1) for name, own in events.items()}
    pairs = [(posts[i], found.columns[j], i) for i, j in np.argwhere(found.to_numpy())]
    documents = [replace(post.document, goals=[likeliest[name][i]]) for post, name, i in pairs]
    counts: dict[tuple[date, str], Counter[str]] = defaultdict(Counter)
    for (post, name, _), answer in zip(pairs, model.predict(documents, abstain=False), strict=True):
        counts[post.day, name].update(
            list(dict.fromkeys(p.text.lower() for p in answer.keyphrases))
        )
    return counts


def weekly_phrases(
    model: Model,
    posts: Sequence[Post],
    events: Events,
    chances: pd.DataFrame,
    found: pd.DataFrame,
    *,
    most_posts: int,
    seed: int,
) -> pd.DataFrame:
    """Each event's five commonest phrases by week, from a draw of that week's detections."""
    weekly = [replace(post, day=post.day - timedelta(post.day.weekday())) for post in posts]
    shuffled = found.sample(frac=1, random_state=seed)
    places = shuffled.groupby(pd.Series([post.day for post in weekly])).cumsum()
    drawn = (shuffled & (places <= most_posts)).sort_index()
    counts = supporting_phrases(model, weekly, events, chances, drawn)
    rows = [[*key, *pair] for key in sorted(counts) for pair in counts[key].most_common(5)]
    return pd.DataFrame(rows, columns=["week", "event", "phrase", "posts"])
