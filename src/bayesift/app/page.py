"""The page's frame, and the templates that fill it. They escape every value."""

from __future__ import annotations

from typing import TYPE_CHECKING

from htmltools import HTMLDependency
from shiny import ui

from bayesift.app.fields import FIELDS, PAYOFFS, ROLES, SETTINGS
from bayesift.app.source import ENCODINGS, EXAMPLES, KINDS
from bayesift.app.wording import on_page
from bayesift.app.worker import LANES
from bayesift.choices import OUTCOME_LISTINGS
from bayesift.data.names import counted, join
from bayesift.messages import printable
from bayesift.present import text
from bayesift.present.render import data_address, templates_of, worded

if TYPE_CHECKING:
    from bayesift.app.transfer import Transfers

_STEPS = {"data": "Data", "setup": "Set up", "results": "Results", "predict": "Predict", "download": "Download"}
_UNUSED = ("shiny-busy-indicators", "ionrangeslider", "strftime", "bootstrap-datepicker", "selectize")
"""Parts of Shiny that an empty later version displaces. Some have inline scripts, which the page forbids."""

_templates = templates_of("bayesift.app")
_templates.globals.update(
    FIELDS=FIELDS, OUTCOMES=OUTCOME_LISTINGS, PAYOFFS=PAYOFFS, ROLES=ROLES, KINDS=KINDS, EXAMPLES=EXAMPLES
)
_templates.globals.update(SETTINGS=SETTINGS, LANES=LANES, ENCODINGS=ENCODINGS, zip=zip)
_templates.filters.update(worded=lambda prose: worded(prose, on_page), data_address=data_address, joined=join)
_templates.filters.update(counted=counted, printable=printable, amount=text.amount)


def fill(template: str, macro: str, *arguments: object) -> str:
    """HTML from one macro of a file in templates/."""
    return str(getattr(_templates.get_template(template).module, macro)(*arguments))


def page(transfers: Transfers) -> ui.Tag:
    steps = [
        ui.nav_panel(
            ui.TagList(ui.span(number, class_="ordinal", aria_hidden="true"), title),
            ui.HTML(fill("frame.html", key)),
            value=key,
        )
        for number, (key, title) in enumerate(_STEPS.items(), 1)
    ]
    return ui.page_bootstrap(
        [HTMLDependency(name, "9999") for name in _UNUSED],
        ui.head_content(
            ui.tags.link(rel="stylesheet", href="static/app.css"),
            ui.tags.link(rel="icon", href="static/icon.svg"),
            ui.tags.script(src="static/app.js", defer=True),
        ),
        ui.HTML(fill("frame.html", "header")),
        ui.tags.main(ui.navset_pill(*steps, id="step"), data_limit=transfers.limit, data_too_large=transfers.too_large),
        ui.HTML(fill("frame.html", "footer")),
        title="bayesift",
        lang="en",
    )
