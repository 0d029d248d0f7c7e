# SPDX-License-Identifier: BSD-3-Clause
"""The model of the nights. A series is one metric of one point, with one value for each night.

With y[t] the mean logarithm of night t's repeats, so that a change is a ratio:

    y[t] = level[t] + w[t] + e[t]
    w[t] = phi * w[t-1] + u[t]        the wander: an AR(1) process, with var(u) = q * var(e)

The level is constant but for its change points, the *steps*. The nights between two steps are a
*segment*, which may hold one linear ramp, a *drift*. The residuals e are independent. A few may be
outliers (noise.py), or they may be a mixture of several modes (modes.py).

A step or a drift is added to the fit if it passes two tests:

    deviance = 2 * log(likelihood with it / likelihood without it) > its penalty
    the p-value of its t statistic < alpha / the number of series and places tried (Bonferroni)

Each likelihood is the largest over q, so that a wander is not taken for a step (wander.py).

A constant that is called empirical has no theory behind it. tests/tools/test_history_statistics.py
holds the rates of false alarms and of detections that those constants give together.

The gate must judge a single night, and has a plainer rule of its own in forecast.py.
"""
