import pytest
import torch

from kpnb.schema import Instance
from kpnb.tatrans.checkpoint import new_network
from kpnb.tatrans.examples import Tokenised, build_examples
from kpnb.tatrans.settings import Settings
from kpnb.tatrans.vocabulary import Vocabulary

SYSTEMS = {
    "set": {},
    "seq": {"decoder": "seq"},
    "options": {"decoder": "seq", "threshold_gate": True, "title_memory": True}
    | {"title_axis": "title", "title_scale": True, "neighbours": True},
    **{name: {"system": name} for name in ("transformer", "catseq", "catseqtg", "copyrnn")},
}
ROWS = [
    Instance("0", "Rain maps", "We map rain over a zork.", None, ("rain", "zork", "wet day")),
    Instance("1", "", "Snow falls.", None, ("snow",)),
    Instance(
        "2", "A long title on wet fog", "Fog is a low cloud, " * 4, None, ("low cloud", "day")
    ),
]


@pytest.fixture(params=SYSTEMS)
def changes(request):
    """Each system's settings in turn."""
    return SYSTEMS[request.param]


@pytest.fixture
def built():
    """A random network, and `ROWS` as its examples. `zork` is outside the vocabulary."""

    def build(**changes):
        settings, documents = Settings.at("smoke", changes), list(map(Tokenised.of, ROWS))
        vocabulary = Vocabulary.of([[w for w in d if w != "zork"] for d in documents], 100)
        torch.manual_seed(0)
        network = new_network(settings, vocabulary).eval()
        return network, build_examples(documents, vocabulary, settings), vocabulary

    return build
