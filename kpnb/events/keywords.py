"""The baseline that a model has to beat: a post has an event if a word starts with its stem."""

import re
from collections.abc import Sequence

import pandas as pd

from kpnb.events.detection import Events
from kpnb.events.posts import Post

# For MetaKP's seven events.
STEMS: Events = {
    "infect": ["infect", "caught", "catch", "contract", "diagnos", "positive"],
    "spread": ["spread", "outbreak", "transmi", "cases", "epidemic", "pandemic"],
    "prevent": ["vaccin", "vax", "shot", "dose", "mask", "prevent", "protect"],
    "control": ["emergency", "declar", "quarantin", "lockdown", "mandat", "cdc", "clinic"],
    "symptom": ["symptom", "rash", "lesion", "blister", "itch", "pain"],
    "cure": ["cure", "recover", "treatment", "heals", "healed", "antiviral"],
    "death": ["death", "died", "dying", "fatal", "kill"],
}


def matches(posts: Sequence[Post], stems: Events) -> pd.DataFrame:
    """A row for each post and a column for each event."""
    texts = [f"{post.document.title} {post.document.text}" for post in posts]
    found = {}
    for event, own in stems.items():
        pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, own))})", re.IGNORECASE)
        found[event] = [bool(pattern.search(text)) for text in texts]
    return pd.DataFrame(found)


def stems_for(events: Events, given: Events | None) -> Events | None:
    """Each event's stems, or None if some event has none."""
    known = {name.casefold(): own for name, own in (given or STEMS).items()}
    if all(name.casefold() in known for name in events):
        return {name: known[name.casefold()] for name in events}
    return None
