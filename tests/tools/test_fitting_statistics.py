# SPDX-License-Identifier: BSD-3-Clause
"""`run --max-time` on seeded jobs: the twin of `tools/bench --fitting`.

The agenda, the budget and the C rules for a warm-up and for steadiness are the product's. Only
the jobs are modelled, each with a warm-up, noise and rare stalls.
"""

import ctypes
import itertools
import re

import numpy as np
import pytest
from scipy.special import ndtr

from modelled_clock import START_UP_S, ModelledSitting
from product import FORMAT_1, ROOT, rpmabench, run
from rpmabench.drivers.fio import shortening
from rpmabench.model.measurement import About, Caveat, Measurement, State
from rpmabench.model.point import Point
from rpmabench.plan import fitted
from rpmabench.plan.budget import Budget
from rpmabench.results.seconds import MIDDLES_NS, SLOTS
from rpmabench.suite import pair_file, suite_file
from second_lines import STARTS_NS

PAIR = pair_file.load(str(FORMAT_1 / "pair.toml"))
LOG_ENDS = np.log([*STARTS_NS[1:], 2 * STARTS_NS[-1]])
STALL_NS = 5e6


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    library = tmp_path_factory.mktemp("rules") / "settling.so"
    run(
        "cc",
        "-O2",
        "-shared",
        "-fPIC",
        ROOT / "tools/host/preload/settling.c",
        "-o",
        library,
        "-lm",
    )
    loaded = ctypes.CDLL(str(library))
    for rule in (loaded.has_settled, loaded.is_steady, loaded.has_drifted):
        rule.restype = ctypes.c_bool
    return loaded


class Job:
    """One I/O at a time. Its level differs from tick to tick, and starts up to twice as high."""

    def __init__(self, point, chance, warm_up_s):
        own = np.random.default_rng(int(point.digest(), 16))
        self.level_ns, self.excess = own.uniform(3e3, 1e5), own.uniform(0.3, 1)
        self.warm_up_s, self.noise = own.uniform(*warm_up_s), own.uniform(0.002, 0.01)
        self.chance, self.time_s = chance, 0.0

    def tick(self, length_s):
        """Its noise is given for a second, and its stalls come about every five."""
        self.time_s += length_s
        level_ns = self.level_ns * (1 + self.excess * np.exp(-self.time_s / self.warm_up_s))
        level_ns *= 1 + self.chance.normal(0, self.noise / np.sqrt(length_s))
        stalls = self.chance.poisson(length_s / 5)
        ios = max(0, length_s * 1e9 - stalls * STALL_NS) / level_ns
        shares = np.diff(ndtr((LOG_ENDS - np.log(level_ns)) / 0.15), prepend=0)
        counts = self.chance.poisson(ios * shares).astype(np.uint64)
        counts[np.searchsorted(STARTS_NS, STALL_NS)] += np.uint64(stalls)
        return counts


def passes(rule, history, kind):
    array = np.array(history, kind)
    return rule(array.ctypes.data_as(ctypes.c_void_p), len(history) - (array.ndim - 1))


def model_of(rules, seed, warm_up_s=(0.1, 0.6)):
    chance = np.random.default_rng(seed)

    def measure(planned, point):
        terms = shortening.host_keys(point).get("early_end")
        tick_ms, most_ms, _, least_ios = map(int, terms.split(",")) if terms else (500, 0, 0, 0)
        job, tick_s, notes = Job(planned, chance, warm_up_s), tick_ms / 1000, {}
        rates = []
        while job.time_s < point.ramp_time_s and notes.get("settled") != "yes":
            rates.append(job.tick(tick_s).sum())
            if terms:
                notes["settled"] = "yes" if passes(rules.has_settled, rates, float) else "no"
        ramp_s, so_far = job.time_s, [np.zeros(SLOTS, np.uint64)]
        while job.time_s - ramp_s < point.runtime_s:
            so_far.append(so_far[-1] + job.tick(tick_s))
            if terms:
                notes["steady"] = "yes" if passes(rules.is_steady, so_far, np.uint64) else "no"
                is_done = notes["steady"] == "yes" and so_far[-1].sum() >= least_ios
                if is_done or job.time_s + tick_s > most_ms / 1000:
                    break
        if terms and notes["steady"] == "yes":
            notes["settled"] = "yes"
        elif terms and passes(rules.has_drifted, so_far, np.uint64):
            notes["settled"] = "no"
        counts, ios = so_far[-1], so_far[-1].sum()
        p99_ns = np.interp(0.99 * ios, counts.cumsum(), np.exp(LOG_ENDS))
        values = {"ios": ios, "lat_mean_us": counts @ MIDDLES_NS / ios, "lat_p99_us": p99_ns}
        ran = point.given(Point.ramp_time_s, ramp_s).given(Point.runtime_s, job.time_s - ramp_s)
        caveats = tuple(shortening.caveats(planned, ran, notes))
        return Measurement(
            repeat=1, state=State.DONE, ran=ran, values=values, caveats=caveats
        ), notes

    return measure


def sweep(count):
    sizes = ",".join(f"{number}k" for number in range(1, count + 1))
    return suite_file.from_sweeps({"bs": sizes}, suite_file.Choices())


def fit(sitting, limit_s):
    budget = Budget(limit_s, PAIR, sitting.clock)
    return sitting.follow(fitted.Fitted(sitting.about, budget), budget)


def sitting_of(suite, model):
    return ModelledSitting(About(label="", suite=suite, repeats=1), model)


def errors(short, full, metric):
    return np.array(
        [m.values[metric] / full.kept[key].values[metric] - 1 for key, m in short.kept.items()]
    )


@pytest.mark.slow
@pytest.mark.default_cases("1")
@pytest.mark.parametrize("seed", range(1, 6))
def test_a_tenth_of_the_time_gives_the_figures_of_a_full_run(rules, seed):
    full, short = (sitting_of(sweep(100), model_of(rules, own)) for own in (seed, seed + 100))
    fit(full, 1e6)
    assert full.now_s == pytest.approx(100 * (75 + START_UP_S))
    fit(short, full.now_s / 10)
    assert short.now_s == pytest.approx(full.now_s / 10, rel=0.05)
    means, tails = errors(short, full, "lat_mean_us"), errors(short, full, "lat_p99_us")
    print(np.mean(abs(means) <= 0.02), np.mean(abs(tails) <= 0.1), means.mean(), means.max())
    assert np.mean(abs(means) <= 0.02) >= 0.95
    assert np.mean(abs(tails) <= 0.1) >= 0.95
    # A warm-up is at least 30% above the level.
    assert means.max() < 0.04
    assert sum(bool(m.caveats) for m in short.kept.values()) <= 5


@pytest.mark.slow
def test_a_warm_up_that_outlasts_the_ramp_is_said_and_the_same_command_mends_it(rules):
    full, short = (sitting_of(sweep(20), model_of(rules, seed, (2, 3))) for seed in (1, 2))
    fit(full, 1e6)

    def unsettled():
        return np.array([Caveat.UNSETTLED in m.caveats for m in short.kept.values()])

    fit(short, 150)
    too_high = errors(short, full, "lat_mean_us") > 0.05
    assert too_high.sum() >= 5
    print(too_high.sum(), unsettled()[too_high].sum())
    assert unsettled()[too_high].all()
    before = unsettled().sum()
    fit(short, 150)
    assert unsettled().sum() < before


def as_planned(planned, point):
    """A job that is never steady."""
    if allowance := point.wishes.early_end:
        point = point.given(Point.ramp_time_s, 0).given(Point.runtime_s, allowance.most_s)
    return Measurement(repeat=1, state=State.DONE, ran=point, values={"iops": 1.0}), {}


@pytest.mark.parametrize("minutes", [15, 40, 120])
def test_the_published_report_is_measured_whole_and_ends_on_time(minutes):
    sitting = sitting_of(suite_file.load("report", suite_file.Choices()), as_planned)
    following = fit(sitting, 60 * minutes)
    assert len(sitting.kept) == 325
    assert not following.left_undone
    assert sitting.now_s == pytest.approx(60 * minutes, rel=0.01)


def test_a_run_that_is_cut_short_has_both_ends_of_each_figure_and_then_goes_on():
    suite = suite_file.load("report", suite_file.Choices())
    sitting = sitting_of(suite, as_planned)
    assert fit(sitting, 120).left_undone
    assert sitting.now_s == pytest.approx(120, rel=0.05)
    for figure in suite.figures:
        first, *_, last = figure.series[0].points.values()
        assert {first, last} <= set(sitting.order), figure.title
    assert not fit(sitting, 600).left_undone
    assert len(set(sitting.order)) == 325


def test_rungs_and_rounds_keep_their_order():
    for name, setting in (("capacity", Point.offered_iops), ("streams", Point.round)):
        suite = suite_file.load(name, suite_file.Choices())
        points = [suite.points[own] for own in fitted.most_telling_first(suite)]
        families = [list(own) for _, own in itertools.groupby(points, fitted.family_of)]
        assert len(families) == len(set(map(fitted.family_of, points)))
        steps = [[setting.of(point) or 0 for point in family] for family in families]
        assert max(map(len, steps)) > 1
        assert all(own == sorted(own) for own in steps)


def test_an_axis_is_filled_in_by_halving():
    assert [fitted.depths(count) for count in (1, 2, 6)] == [[0], [0, 0], [0, 2, 1, 2, 3, 0]]


def test_a_dry_run_shows_the_fitted_plan():
    words = ["run", "report", "--pair", FORMAT_1 / "pair.toml", "--dry-run", "--max-time"]
    summary = rpmabench(*words, "40min").stdout.splitlines()[-1]
    assert re.search(r"325 points, 1 of each: about 0:(39:5.|40:00) on [^.]*$", summary)
    assert "--max-time is too short" in rpmabench(*words, "5min").stdout
