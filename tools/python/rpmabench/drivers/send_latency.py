# SPDX-License-Identifier: BSD-3-Clause
"""perftest's ib_send_lat: what a message costs, such as GPSPM's request and its answer."""

from rpmabench.drivers.perftest import Latency


class SendLatency(Latency):
    programs = ("ib_send_lat",)
    round_trips = 0.5
    work = "SEND ping-pongs"
    note = "In ib_send_lat the hosts send to each other in turn, and it gives half a round trip."
