"""Micro-F1 of rules for detecting events, on the model-labelled Monkeypox validation posts.

With `--test`, the best of them, which has several phrasings, is also scored on the test posts.
"""

import argparse

import numpy as np
import pandas as pd

import kpnb
from kpnb.events import detection, keywords, outbreak
from kpnb.metrics.encoders import DEFAULT_ENCODER, Encoder

FOLDS = 5
EVENTS = detection.PAPER_EVENTS
OTHERS = {
    "infect": ["catching a disease", "someone is infected"],
    "spread": ["outbreak growth", "disease transmission"],
    "prevent": ["personal precautions", "getting vaccinated"],
    "control": ["outbreak response", "action by health authorities"],
    "symptom": ["signs of illness"],
    "cure": ["treating an illness"],
    "death": ["dying of an illness"],
}
PHRASED = {name: [*own, *OTHERS[name]] for name, own in EVENTS.items()}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", nargs="?", default="default")
parser.add_argument("--test", action="store_true")
arguments = parser.parse_args()
files = {role: outbreak.named_files("mpox")[role] for role in ("posts", "valid", "test")}
mpox, model = outbreak.load_outbreak(files, EVENTS, None, "UTC", None), kpnb.load(arguments.model)
posts = [mpox.posts[i] for i in mpox.labels["valid"].index]
labels = mpox.labels["valid"].reset_index(drop=True)


def fitted(chances: pd.DataFrame) -> pd.DataFrame:
    held = [labels.index[fold::FOLDS] for fold in range(FOLDS)]
    return pd.concat(
        chances.loc[own] < detection.fit_thresholds(chances, labels.drop(own)) for own in held
    )


def closeness() -> pd.DataFrame:
    """The cosine between each goal and the first phrase that the model writes for it."""
    goals = [own[0] for own in EVENTS.values()]
    answers = model.predict([post.document for post in posts], goals, abstain=False)
    pairs = [(a.goal, a.keyphrases[0].text.lower() if a.keyphrases else "-") for a in answers]
    vectors = Encoder(DEFAULT_ENCODER).vectors(text for pair in pairs for text in pair)
    cosines = np.array([vectors[goal] @ vectors[phrase] for goal, phrase in pairs]).clip(0, 1)
    return pd.DataFrame(cosines.reshape(len(posts), -1), columns=list(EVENTS))


by_goal = detection.refusals(model, posts, PHRASED)
chances, close = detection.by_event(by_goal, EVENTS), closeness()
rules = {
    "the paper's": chances < detection.PAPER_THRESHOLD,
    "one threshold": chances < detection.EVEN_THRESHOLD,
    "fitted": fitted(chances),
    "fitted, several phrasings": fitted(detection.by_event(by_goal, PHRASED)),
    "fitted, closeness": fitted(1 - close),
    "fitted, closeness times relevance": fitted(1 - close * (1 - chances)),
    "keywords": keywords.matches(posts, keywords.STEMS),
    "everything": chances >= 0,
}
for name, found in rules.items():
    print(f"{name}: {detection.micro_f1(found, labels):.3f}")

if arguments.test:
    thresholds = detection.fit_thresholds(detection.by_event(by_goal, PHRASED), labels)
    unseen = detection.refusals(model, [mpox.posts[i] for i in mpox.labels["test"].index], PHRASED)
    rule = {"fitted, several phrasings": detection.by_event(unseen, PHRASED) < thresholds}
    print(detection.rule_scores(rule, mpox.labels["test"].reset_index(drop=True)).round(3))
