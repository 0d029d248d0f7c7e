# SPDX-License-Identifier: BSD-3-Clause
"""The RDMA counters of each driver, by their names in sysfs. What has no known name is absent."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rpmabench.model.metrics import Values


@dataclass(frozen=True)
class Table:
    # Only this driver has one of these, so a result needs no other word of its driver.
    signature: str
    retransmits: str
    errors: str
    packets: str = ""
    # Those received, so that each is counted once.
    congestion_notices: str = ""
    out_of_sequence: str = ""


# The InfiniBand port counters, which any driver may have beside its own.
PORT_ERRORS = """port_rcv_errors port_rcv_remote_physical_errors port_rcv_switch_relay_errors
    port_rcv_constraint_errors port_xmit_constraint_errors port_xmit_discards symbol_error
    excessive_buffer_overrun_errors local_link_integrity_errors link_error_recovery"""
PORT_PACKETS = "port_rcv_packets"

TABLES = {
    "rxe": Table(
        signature="completer_retry_err",
        retransmits="completer_retry_err rcvd_seq_err duplicate_request out_of_seq_request",
        errors="rcvd_rnr_err send_rnr_err retry_exceeded_err retry_rnr_exceeded_err send_err",
        packets="rcvd_pkts",
        out_of_sequence="out_of_seq_request",
    ),
    # Older kernels have the first names, and newer ones those of mlx5.
    "bnxt_re": Table(
        signature="recoverable_errors",
        retransmits="""to_retransmits seq_err_naks_rcvd missing_resp missin_resp dup_req
            local_ack_timeout_err packet_seq_err implied_nak_seq_err duplicate_request
            out_of_sequence oos_drop_count""",
        errors="""tx_roce_errors tx_roce_discards rx_roce_errors rx_roce_drops rx_roce_discards
            max_retry_exceeded rnr_naks_rcvd rnr_nak_retry_err unrecoverable_err bad_resp_err
            local_qp_op_err local_protection_err remote_invalid_req_err remote_access_err
            req_remote_invalid_request req_remote_access_errors remote_op_err""",
        packets="rx_pkts",
        congestion_notices="rx_cnp_pkts rp_cnp_handled",
        out_of_sequence="oos_drop_count out_of_sequence",
    ),
    # Not *_cqe_error or *_cqe_flush_error: they count the unused receives of a normal teardown.
    "mlx5": Table(
        signature="rx_write_requests out_of_buffer",
        retransmits="""duplicate_request packet_seq_err out_of_sequence implied_nak_seq_err
            local_ack_timeout_err roce_adp_retrans""",
        errors="""rnr_nak_retry_err out_of_buffer resp_local_length_error req_remote_access_errors
            req_remote_invalid_request resp_remote_access_errors req_rnr_retries_exceeded
            req_transport_retries_exceeded""",
        congestion_notices="rp_cnp_handled rp_cnp_ignored",
        out_of_sequence="out_of_sequence",
    ),
    # RetransSegs counts TCP's segments, and so stays 0 with RoCE whatever is lost.
    "irdma": Table(
        signature="ip4InDiscards",
        retransmits="RetransSegs tcpRetransSegs",
        errors="""ip4InDiscards ip4InTruncatedPkts ip4OutNoRoutes ip6InDiscards ip6InTruncatedPkts
            ip6OutNoRoutes InOptErrors InProtoErrors tcpInOptErrors tcpInProtoErrors""",
        packets="ip4InPkts ip6InPkts",
        congestion_notices="cnpHandled cnpIgnored",
    ),
    "cxgb4": Table(
        signature="ip4RetransSegs",
        retransmits="ip4RetransSegs ip6RetransSegs",
        errors="",
        packets="ip4InSegs ip6InSegs",
    ),
}
NO_TABLE = Table("", "", "")
# Pauses sent and received, by their names in `ethtool -S`: of the whole link, and of one priority.
LINK_PAUSES = re.compile(r"[rt]x_pause_(ctrl_phy|frames)|link_xoff_[rt]x\.nic")
PRIORITY_PAUSES = re.compile(
    r"[rt]x_prio\d_pause|[rt]x_priority_\d_xoff\.nic|pfc_pri\d_[rt]x_transitions"
)


def total(changes: Mapping[str, int], names: str) -> int | None:
    found = [changes[name] for name in names.split() if name in changes]
    return sum(found) if found else None


def pause_frames(changes: Mapping[str, int]) -> int | None:
    """A link pauses in one of the two ways, and some drivers count a priority's pause in both."""
    counts = (
        total(changes, " ".join(filter(names.fullmatch, changes)))
        for names in (LINK_PAUSES, PRIORITY_PAUSES)
    )
    return max((count for count in counts if count is not None), default=None)


def host_values(changes: Mapping[str, int]) -> dict[str, int | None]:
    known = (table for table in TABLES.values() if changes.keys() & table.signature.split())
    table = next(known, NO_TABLE)
    retransmits = total(changes, table.retransmits)
    if table is TABLES["irdma"] and not total(changes, "InSegs tcpInSegs"):
        retransmits = None
    packets = total(changes, table.packets)
    return {
        "retransmits": retransmits,
        "rdma_errors": total(changes, f"{table.errors} {PORT_ERRORS}"),
        "packets": total(changes, PORT_PACKETS) if packets is None else packets,
        "pause_frames": pause_frames(changes),
        "congestion_notices": total(changes, table.congestion_notices),
        "out_of_sequence": total(changes, table.out_of_sequence),
    }


def values_of(hosts: Sequence[Mapping[str, int]]) -> Values:
    """Sums over the hosts, given the change of each counter. A sum that lacks one is absent."""
    each = [host_values(changes) for changes in hosts]
    return {
        name: sum(host[name] or 0 for host in each)
        for name in (each[0] if each else ())
        if all(host[name] is not None for host in each)
    }
