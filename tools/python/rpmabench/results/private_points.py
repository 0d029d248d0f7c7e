# SPDX-License-Identifier: BSD-3-Clause
"""Takes the values of private fio options out of points, and out of all that is named after them.

A secret is never shown. Only its keyed fingerprint tells points apart, since a plain hash in a
point's id would let a reader check a guess.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from rpmabench.drivers.fio import jobfile
from rpmabench.model import fingerprint
from rpmabench.model.hidden import Hidden
from rpmabench.model.point import SERVER_PREFIX, SETTINGS, VARIABLE_PREFIX, Point
from rpmabench.model.setting import Value
from rpmabench.model.suite import Figure, Series, Suite

# Commands, which may hold a password, and the credentials of fio's http engine.
SECRET_OPTIONS = (
    *("exec_prerun", "exec_postrun", "arguments"),
    *("http_user", "http_pass", "http_s3_key", "http_s3_keyid", "http_s3_sse_customer_key"),
    "http_swift_auth_token",
)
# Those of the engines that reach another host, and the column of fio's client/server mode.
HOST_OPTIONS = (
    *("serverip", "allow", "hostname", "bindname", "interface", "http_host", "namenode"),
    *("brick", "nfs_url", "uri", "server"),
)
SECRET = "<hidden>"
# fio quotes a command that it cannot start.
SECRET_LEAD = rf"(\b(?:{'|'.join(SECRET_OPTIONS)})[ \t]*=|exec of cmd )"
SECRET_LINE = re.compile(rf"{SECRET_LEAD}.*", re.IGNORECASE)
SECRET_IN_A_NAME = re.compile(rf"{SECRET_LEAD}(?!<hidden).*", re.IGNORECASE)
HOST_IN_A_LIST = re.compile(rf"\b({'|'.join(HOST_OPTIONS)})=[^;]*")


def without_secrets(text: str) -> str:
    """For a job file, or a tool's own words."""
    return SECRET_LINE.sub(rf"\1{SECRET}", text)


def secret_keys(point: Point) -> set[str]:
    """A variable that a template puts into a secret is one too."""
    templates = f"{point.template_text}\n{point.server_template_text}"
    lines = "\n".join(match[0] for match in SECRET_LINE.finditer(templates))
    keys = {VARIABLE_PREFIX + name for name in jobfile.variables_in(lines)}
    return keys | {key for key in point.values if key.removeprefix(SERVER_PREFIX) in SECRET_OPTIONS}


class PrivatePoints:
    """For one run. without_hosts is None if hosts are to be shown."""

    def __init__(self, without_hosts: Callable[[str], str] | None) -> None:
        self.without_hosts = without_hosts
        # By option: what stands for each of its private values.
        self.stand_ins: dict[str, dict[Value, str]] = defaultdict(dict)
        # The ids that gave something away, and what stands for each.
        self.ids: dict[str, str] = {}

    def stand_in(self, key: str, value: Value, word: str, identity: str) -> str:
        known = self.stand_ins[key]
        shown = f"<{word} {len(known) + 1}>" if known else f"<{word}>"
        return known.setdefault(value, Hidden.of(identity, shown))

    def value(self, key: str, value: Value, is_secret: bool) -> Value:
        if is_secret:
            return self.stand_in(key, value, "hidden", fingerprint.of(str(value)))
        if not isinstance(value, str):
            return value
        if key in (Point.template_text.name, Point.server_template_text.name):
            shown = without_secrets(value)
            return value if shown == value else Hidden.of(fingerprint.of(value), shown)
        if not self.without_hosts or key in SETTINGS:
            return value
        if key.removeprefix(SERVER_PREFIX) in HOST_OPTIONS:
            return self.stand_in(key, value, "host", value)
        shown = self.without_hosts(HOST_IN_A_LIST.sub(r"\1=<host>", value))
        if shown == value:
            return value
        return self.stand_ins[key].setdefault(value, Hidden.of(value, shown))

    def point(self, point: Point) -> Point:
        secret = secret_keys(point)
        values = {key: self.value(key, value, key in secret) for key, value in point.values.items()}
        return point if values == point.values else replace(point, values=values)

    def name(self, text: str) -> str:
        """For words that are made of KEY=VALUE, such as a series' name."""
        for key, known in self.stand_ins.items():
            for value in sorted(known, key=lambda value: -len(str(value))):
                words = r"\s+".join(map(re.escape, str(value).split()))
                shown = f"{key}={known[value]}".replace("\\", r"\\")
                text = re.sub(rf"(?<![\w.])(?i:{re.escape(key)})\s*=\s*{words}", shown, text)
        return SECRET_IN_A_NAME.sub(rf"\1{SECRET}", text)

    def argument(self, word: str) -> str:
        """A word of the run's command line, such as --sweep=KEY=A,B."""
        option, _, assignment = word.partition("=")
        key, _, values = assignment.partition("=")
        private = {own.lower(): known for own, known in self.stand_ins.items() if known}
        if known := private.get(key.strip().lower()):
            shown = (item for value, item in known.items() if str(value) in values)
            return f"{option}={key}={','.join(shown) or SECRET}"
        return without_secrets(word)

    def id_of(self, stored: str) -> str:
        return self.ids.get(stored, stored)

    def series(self, series: Series, axis: str) -> Series:
        places = self.stand_ins.get(axis, {})
        points = {places.get(x, x): self.id_of(name) for x, name in series.points.items()}
        return Series(self.name(series.family), self.name(series.variant), points)

    def figure(self, figure: Figure) -> Figure:
        return replace(figure, series=tuple(self.series(s, figure.axis) for s in figure.series))

    def suite(self, suite: Suite) -> Suite:
        """Comes first: it learns the private values, and the ids."""
        points = {}
        for stored, point in suite.points.items():
            shown = self.point(point)
            if shown is not point:
                self.ids[stored] = Hidden.of(stored, shown.make_id())
            points[self.id_of(stored)] = shown
        if not self.ids:
            return suite
        figures, added = tuple(map(self.figure, suite.figures)), map(self.id_of, suite.added)
        return replace(suite, points=points, figures=figures, added=frozenset(added))

    def text(self, text: str) -> str:
        for stored, shown in self.ids.items():
            text = text.replace(stored, shown)
        return without_secrets(text)
