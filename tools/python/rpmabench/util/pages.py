# SPDX-License-Identifier: BSD-3-Clause
"""What the report and the history share: one HTML file that runs no script and fetches nothing."""

import base64
from pathlib import Path

import jinja2


def svg_address(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def render(template: str, **values: object) -> str:
    """The template is named as in report/page.html, and extends util/pages.html."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["svg_address"] = svg_address
    return environment.get_template(template).render(values)
