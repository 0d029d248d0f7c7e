# SPDX-License-Identifier: BSD-3-Clause
"""state.json: how one repeat of a point ended, and what held while it ran."""

import json
from pathlib import Path

from rpmabench.model.durability import DdioState, Verdict
from rpmabench.model.measurement import About, Conditions, Measurement, Skip, State
from rpmabench.model.media import Memory
from rpmabench.model.point import Point
from rpmabench.model.terms import Ddio, Source
from rpmabench.results import migration
from rpmabench.util import inputs
from rpmabench.util.document import Node, Scalar

NAME = "state.json"
DDIO_UNKNOWN = "unknown"
# Any other key is a note. A verdict is stored for people, and worked out again when read.
OWN_KEYS = {"format", "state", "cause", "skip", "start_unix_s", "end_unix_s", "retries"}
OWN_KEYS |= {"allowed_s", "ddio", "ddio_source", "ddio_hints", "memory_kind", "survives_lost_hosts"}
OWN_KEYS |= {"promise", "durability", "durability_cause", "persistence_source"}


def verdict_fields(verdict: Verdict) -> dict[str, Scalar | None]:
    return {
        "promise": verdict.promise.value,
        "durability": verdict.durability,
        "durability_cause": verdict.doubt.value if verdict.doubt else "",
        "persistence_source": verdict.persistence_source,
        "survives_lost_hosts": verdict.survives_lost_hosts,
    }


def circumstances(measurement: Measurement) -> dict[str, Scalar]:
    """All but the state and its cause, as the file and the export name them."""
    found: dict[str, Scalar | None] = {
        "start_unix_s": measurement.start_unix_s,
        "end_unix_s": measurement.end_unix_s,
    }
    if conditions := measurement.conditions:
        found["ddio"] = conditions.ddio.state or DDIO_UNKNOWN
        found |= {"ddio_source": conditions.ddio.source, "memory_kind": conditions.memory_kind}
        found["ddio_hints"] = conditions.ddio.takes_hints or None
        found |= {"allowed_s": conditions.allowed_s, **conditions.notes}
    if measurement.verdict:
        found |= verdict_fields(measurement.verdict)
    found["retries"] = measurement.retries or None
    return {key: value for key, value in found.items() if value is not None}


def write(folder: Path, measurement: Measurement) -> None:
    stored = {"format": inputs.FORMAT, "state": measurement.state, "cause": measurement.cause}
    if measurement.skip:
        stored["skip"] = measurement.skip
    (folder / NAME).write_text(json.dumps(stored | circumstances(measurement), indent=1))


def read_ddio(stored: Node) -> DdioState:
    if stored["ddio"].text() == DDIO_UNKNOWN:
        return DdioState()
    state, source = stored["ddio"].member(Ddio), stored["ddio_source"].member(Source)
    return DdioState(state, source, stored.get("ddio_hints", False).flag())


def from_json(stored: Node, point: Point, repeat: int, about: About) -> Measurement:
    migration.of_state(stored, about)
    state = stored["state"].member(State)
    conditions = None
    if "ddio" in stored:
        kind = stored["memory_kind"].member(Memory) if "memory_kind" in stored else None
        notes = {key: item.scalar() for key, item in stored.items() if key not in OWN_KEYS}
        conditions = Conditions(read_ddio(stored), kind, notes, stored.measured("allowed_s"))
    return Measurement(
        repeat=repeat,
        state=state,
        ran=point,
        cause=stored["cause"].text(),
        skip=stored["skip"].member(Skip) if state is State.SKIPPED else None,
        start_unix_s=stored.measured("start_unix_s"),
        end_unix_s=stored.measured("end_unix_s"),
        retries=stored.get("retries", 0).whole(),
        conditions=conditions,
    )
