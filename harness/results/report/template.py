"""Fills the HTML templates. Every text is escaped, and loses its paths, on its way into a page."""

from typing import Any

import jinja2
from markupsafe import Markup

from harness.privacy import without_paths


def render(page: str, /, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_public,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(f"{page}.html.jinja").render({"swatches": {}} | values)


def _public(value: object) -> object:
    return without_paths(value) if isinstance(value, str) and not isinstance(value, Markup) else value
