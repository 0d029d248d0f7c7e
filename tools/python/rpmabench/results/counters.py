# SPDX-License-Identifier: BSD-3-Clause
"""The RDMA counters of each driver, by their names in sysfs. What has no known name is absent."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rpmabench.model.metrics import Values

# By how much each counter rose. None if it has stopped counting.
Changes = Mapping[str, int | None]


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


# The InfiniBand port counters, which any driver may have beside its own, and the bits of each.
PORT_ERROR_BITS = {
    "symbol_error": 16,
    "link_error_recovery": 8,
    "port_rcv_errors": 16,
    "port_rcv_remote_physical_errors": 16,
    "port_rcv_switch_relay_errors": 16,
    "port_xmit_discards": 16,
    "port_xmit_constraint_errors": 8,
    "port_rcv_constraint_errors": 8,
    "local_link_integrity_errors": 4,
    "excessive_buffer_overrun_errors": 4,
}
PORT_PACKETS = "port_rcv_packets"
PORT_BITS = PORT_ERROR_BITS | {PORT_PACKETS: 32}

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
# Pauses sent and received, by their names in `ethtool -S`: of the whole link, and by priority.
LINK_PAUSES = re.compile(r"[rt]x_pause(_ctrl_phy|_frames)?|(port\.)?link_xoff_[rt]x(\.nic)?")
PRIORITY_PAUSES = re.compile(r"[rt]x_prio\d_pause|[rt]x_pfc_frames")
INTELS_PRIORITY_PAUSES = re.compile(r"(?:port\.)?([rt]x)_priority_\d_xoff(?:\.nic|_[rt]x)")


def has_stopped(name: str, count: int) -> bool:
    """A port counter stays at its largest value, and does not wrap."""
    return name in PORT_BITS and count == (1 << PORT_BITS[name]) - 1


def total(changes: Changes, names: str) -> int | None:
    found = [changes[name] for name in names.split() if name in changes]
    return sum(filter(None, found)) if found and None not in found else None


def intels_priority_pauses(changes: Changes) -> int | None:
    """A pause counts for each priority of its traffic class, so equal counts are of one class."""
    classes = {
        (match[1], count)
        for name, count in changes.items()
        if (match := INTELS_PRIORITY_PAUSES.fullmatch(name))
    }
    return sum(count or 0 for _, count in classes) if classes else None


def pause_frames(changes: Changes) -> int | None:
    """A link pauses in one of the two ways, and some drivers count a priority's pause in both."""
    counts = [
        total(changes, " ".join(filter(names.fullmatch, changes)))
        for names in (LINK_PAUSES, PRIORITY_PAUSES)
    ]
    counts.append(intels_priority_pauses(changes))
    return max((count for count in counts if count is not None), default=None)


def host_values(changes: Changes) -> dict[str, int | None]:
    known = (table for table in TABLES.values() if changes.keys() & table.signature.split())
    table = next(known, NO_TABLE)
    retransmits = total(changes, table.retransmits)
    if table is TABLES["irdma"] and not total(changes, "InSegs tcpInSegs"):
        retransmits = None
    packets = total(changes, table.packets)
    return {
        "retransmits": retransmits,
        "rdma_errors": total(changes, " ".join([table.errors, *PORT_ERROR_BITS])),
        "packets": total(changes, PORT_PACKETS) if packets is None else packets,
        "pause_frames": pause_frames(changes),
        "congestion_notices": total(changes, table.congestion_notices),
        "out_of_sequence": total(changes, table.out_of_sequence),
    }


def values_of(hosts: Sequence[Changes]) -> Values:
    """Sums over the hosts, given the change of each counter. A sum that lacks one is absent."""
    each = [host_values(changes) for changes in hosts]
    return {
        name: sum(host[name] or 0 for host in each)
        for name in (each[0] if each else ())
        if all(host[name] is not None for host in each)
    }
