"""A box in which to paste a text and type goals."""

from collections.abc import Sequence
from html import escape

import ipywidgets as widgets

from kpnb.answering.model import Model
from kpnb.errors import InputError


def playground(model: Model, text: str, goals: Sequence[str]) -> widgets.VBox:
    wide = widgets.Layout(width="95%")
    box = widgets.Textarea(text, description="Text", rows=6, layout=wide)
    asked = widgets.Text(", ".join(goals), description="Goals", layout=wide)
    button = widgets.Button(description="Find keyphrases", button_style="primary")
    result = widgets.HTML()

    def answer(_: object = None) -> None:
        result.value = "Reading…"
        wanted = [goal.strip() for goal in asked.value.replace(";", ",").split(",") if goal.strip()]
        try:
            result.value = model.predict([box.value], wanted)._repr_html_()
        except InputError as error:
            result.value = escape(str(error))

    button.on_click(answer)
    answer()
    return widgets.VBox([box, asked, button, result])
