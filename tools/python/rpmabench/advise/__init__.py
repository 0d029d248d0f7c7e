# SPDX-License-Identifier: BSD-3-Clause
"""`rpmabench advise`: searches the configurations that are correct on a pair for the best one."""
