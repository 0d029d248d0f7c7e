# SPDX-License-Identifier: BSD-3-Clause
"""The stopping rules of `ab` and `run --until`, on seeded noise."""

import math
import random
import statistics
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, stats

from bench.ab import DIFFERENT, run_trial
from product import FULL
from rpmabench.ab.trial import A, B, Trial
from rpmabench.compare import thresholds
from rpmabench.compare.row import Verdict
from rpmabench.model.measurement import About, Caveat, Measurement, State
from rpmabench.plan import until
from rpmabench.stats import intervals, sequential
from rpmabench.suite import suite_file

TRIALS = 400 if FULL else 40


def noise_of(kind, chance):
    """Returns a function that gives the logarithm of each turn's factor, in order."""
    turn, phase = 0, chance.uniform(0, 7)

    def draw():
        nonlocal turn
        turn += 1
        drift = 0.15 * math.sin(phase + turn / 12)
        extra = {
            "drift": 0,
            "stalls": 0.7 * (chance.random() < 0.04),
            "two levels": 0.06 * (chance.random() < 0.5),
            "the first is slower": 0.04 * (turn % 2),
        }
        return drift + chance.gauss(0, 0.015) + extra[kind]

    return draw


def values_at(latency_us):
    return {"lat_mean_us": latency_us, "iops": 1e6 / latency_us, "bw_gbit_s": 33 / latency_us}


def endings(kind, slowdown):
    for seed in range(TRIALS):
        chance = random.Random(f"{kind} {slowdown} {seed}")
        draw = noise_of(kind, chance)

        def values_of(turn, draw=draw):
            return values_at(5 * math.exp(draw()) * (1 + slowdown * turn.side))

        yield run_trial(values_of, chance)


@pytest.mark.default_cases("drift")
@pytest.mark.parametrize("kind", ["drift", "stalls", "two levels", "the first is slower"])
def test_a_slowdown_is_found_soon_and_none_is_made_up(kind):
    same, slower = list(endings(kind, 0)), list(endings(kind, 0.10))
    different = sum(bool(ending.verdicts & DIFFERENT) for ending in same)
    worse = sum(Verdict.REGRESSION in ending.verdicts for ending in slower)
    rounds = [statistics.median(ending.rounds for ending in own) for own in (same, slower)]
    print(kind, different, worse, rounds, TRIALS)
    assert different <= TRIALS / 40
    assert worse >= 0.9 * TRIALS
    assert rounds[1] <= 12


def test_looking_after_every_round_raises_no_errors_as_it_would_with_an_ordinary_interval():
    chance, count, missed = random.Random(1), 100, Counter()
    for _ in range(count):
        values = [chance.gauss(0, 1) for _ in range(40)]
        looks = [values[:n] for n in range(sequential.FEWEST_ROUNDS, 41)]
        ours = filter(None, (sequential.bounds(look, 0.05) for look in looks))
        missed["ours"] += any(not own.low <= 0 <= own.high for own in ours)
        missed["t"] += any(not t.low <= 0 <= t.high for t in map(intervals.of_mean, looks))
    assert missed["ours"] <= 0.05 * count < 0.12 * count <= missed["t"]


def test_the_ends_of_the_t_sequence_have_the_bayes_factor_of_one_over_alpha():
    """Worked out by another road: the noncentral t distribution, averaged over the prior."""
    values = np.random.default_rng(2).normal(1, 2, 9)
    for end in sequential.t_sequence(list(values), 0.01):
        t = stats.ttest_1samp(values, end).statistic
        spread = math.sqrt(len(values) / sequential.PRIOR_PRECISION)

        def weighed(shift, t=t, spread=spread):
            return stats.nct.pdf(t, 8, shift) * stats.norm.pdf(shift, 0, spread)

        ends = sorted([-2 * np.sign(t), 20 * np.sign(t)])
        assert integrate.quad(weighed, *ends)[0] / stats.t.pdf(t, 8) == pytest.approx(100, rel=1e-3)


def test_the_sign_test_has_the_beta_binomials_bayes_factor():
    expected = stats.betabinom.pmf(3, 20, 0.5, 0.5) / stats.binom.pmf(3, 20, 0.5)
    assert math.exp(sequential.log_odds_against_fair(3, 20)) == pytest.approx(expected)


def test_one_wild_round_blinds_nothing():
    chance = random.Random(3)

    def values_of(turn):
        wild = 30 if (turn.repeat, turn.side) == (2, A) else 1
        return values_at(wild * chance.gauss(5, 0.05) * (1.1 if turn.side == B else 1))

    ending = run_trial(values_of, chance)
    assert Verdict.REGRESSION in ending.verdicts
    assert ending.rounds <= 16
    assert ending.change_pct == pytest.approx(10, abs=2)


def about_of(sweeps, **settings):
    suite = suite_file.from_sweeps(sweeps, suite_file.Choices(settings=settings))
    return About(label="", suite=suite, repeats=1)


def follow(agenda, values_of, caveats_of=lambda point: ()):
    """Returns the turns that were measured, in order."""
    turns = []
    for turn in (turn for stage in agenda.stages() for batch in stage for turn in batch):
        point = agenda.point(turn)
        if needless := agenda.needless(turn):
            outcome = {"state": State.SKIPPED, "skip": needless.skip}
        else:
            values = values_of(turn, point)
            outcome = {"state": State.DONE, "values": values, "caveats": caveats_of(point)}
            turns.append(turn)
        agenda.note(turn, Measurement(repeat=turn.repeat, ran=point, **outcome))
    return turns


@pytest.mark.parametrize("is_slow_to_switch", [False, True])
def test_each_point_stops_when_it_is_decided_and_neither_side_is_first_more(is_slow_to_switch):
    chance, about = random.Random(4), about_of({"bs": "1k,2k,4k,8k"})
    factor = {1024: 1.3, 2048: 0.7, 4096: 1, 8192: 1}

    def values_of(turn, point):
        noise = 0.3 if point.block_size_bytes == 8192 else 0.004
        return values_at(
            chance.lognormvariate(1, noise) * factor[point.block_size_bytes] ** turn.side
        )

    trial = Trial([about, about], thresholds.read(), 20, chance, is_slow_to_switch)
    turns = follow(trial, values_of)
    rows = [row for row in trial.rows() if row.metric == "lat_mean_us"]
    assert [(row.verdict, len(row.base)) for row in rows] == [
        (Verdict.REGRESSION, 6),
        (Verdict.IMPROVEMENT, 6),
        (Verdict.OK, 6),
        (Verdict.INCONCLUSIVE, 20),
    ]
    firsts = [turn.side for turn in turns if turn.point == list(about.suite.points)[-1]][::2]
    assert firsts.count(A) == 10
    assert firsts[::2] not in ([A] * 10, [B] * 10)
    switches = sum(one.side != other.side for one, other in pairwise(turns[:8]))
    assert switches == 1 if is_slow_to_switch else switches >= 4


def test_a_ladder_goes_on_as_a_whole_and_not_past_saturation():
    about = about_of({"offered_iops": "10k,100k,200k"})
    chance = random.Random(5)

    def values_of(turn, point):
        latency = chance.lognormvariate(1, 0.06 if point.offered_iops == 10_000 else 0.001)
        delivered = {"iops": min(point.offered_iops, 50_000), "offered_iops": point.offered_iops}
        return {"lat_mean_us": latency, **delivered}

    def caveats_of(point):
        return (Caveat.MISSED_RATE,) * (point.offered_iops > 50_000)

    for agenda in (
        Trial([about, about], thresholds.read(), 12, chance),
        until.UntilNarrow(about, 2, 12),
    ):
        counts = Counter(turn.point for turn in follow(agenda, values_of, caveats_of))
        assert [counts[name] // len(agenda.sides) for name in about.suite.points] == [12, 12, 0]


def test_the_table_of_t_is_right():
    assert pytest.approx(stats.t.ppf(0.975, range(1, 31)), abs=6e-4) == until.T_975


@pytest.mark.default_cases("10")
@pytest.mark.parametrize("count", [10, 1000])
def test_until_spends_its_repeats_on_the_noise_and_its_intervals_hold_the_truth(count):
    about, noise = about_of({"bs": "1k,2k"}), {1024: 0.001, 2048: 0.03}
    chance, counts, held = random.Random(6), Counter(), 0

    def values_of(turn, point):
        return {"lat_mean_us": chance.gauss(1, noise[point.block_size_bytes])}

    for _ in range(count):
        agenda = until.UntilNarrow(about, 2, 50)
        counts.update(turn.point for turn in follow(agenda, values_of))
        found = intervals.of_mean(list(agenda.groups.values())[1].samples("lat_mean_us"))
        assert found.margin <= 0.02001 * found.estimate
        held += found.low <= 1 <= found.high
    steady, noisy = (counts[name] / count for name in about.suite.points)
    print(steady, noisy, held, count)
    assert steady < 3.2
    assert 9 < noisy < 15
    assert stats.binomtest(held, count, 0.91, "less").pvalue > 0.01
