# SPDX-License-Identifier: BSD-3-Clause
"""The model of the nights, which the gate and the history share.

A series is one metric of one point, with one value for each night. Values are logarithms, so a
change is a ratio. A series is a level with steps and drifts in it, and on top of that noise,
which may have odd nights, several usual levels, or a slow wander.
"""
