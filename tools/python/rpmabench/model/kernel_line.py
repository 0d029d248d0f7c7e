# SPDX-License-Identifier: BSD-3-Clause
"""The part of a kernel's command line that bears on performance.

The rest is dropped, names and all. It can hold an iSCSI password, a token in a URL or a disk's key,
under names that nobody can list.
"""

import re
from itertools import takewhile

# From Documentation/admin-guide/kernel-parameters.txt. The kernel takes - and _ alike.
PARAMETERS = """
    isolcpus nohz nohz_full rcu_nocbs rcu_nocb_poll irqaffinity threadirqs preempt skew_tick
    nosmt maxcpus nr_cpus nosmp idle intel_pstate amd_pstate tsc clocksource hpet nohpet
    nmi_watchdog nowatchdog nosoftlockup mce audit selinux apparmor lockdown psi schedstats
    mitigations nopti pti nospectre_v1 nospectre_v2 nospectre_bhb spectre_v2 spectre_v2_user
    spectre_bhi spec_store_bypass_disable nospec_store_bypass_disable spec_rstack_overflow
    l1tf l1d_flush mds tsx tsx_async_abort mmio_stale_data retbleed srbds gather_data_sampling
    reg_file_data_sampling kpti ssbd noibrs noibpb split_lock_detect clearcpuid nokaslr
    iommu intel_iommu amd_iommu intremap swiotlb mem_encrypt pci pcie_aspm pcie_port_pm pcie_ports
    mem memmap efi efi_fake_mem numa numa_balancing movable_node movablecore kernelcore
    memhp_default_state transparent_hugepage hugepages hugepagesz default_hugepagesz hugetlb_cma
    init_on_alloc init_on_free page_poison slub_debug slab_debug debug_pagealloc
    cgroup_disable cgroup_enable noapic nox2apic acpi
"""
# Whose parameters are all kept, as in intel_idle.max_cstate=1.
MODULES = """
    intel_idle processor cpuidle cpufreq pcie_aspm iommu arm_smmu rcutree rcupdate workqueue
    page_alloc memory_hotplug libnvdimm nfit nd_pmem dax_hmem nvme nvme_core nvme_rdma nvmet_rdma
    ib_core mlx4_core mlx4_ib mlx5_core mlx5_ib ice irdma bnxt_en bnxt_re cxgb4 iw_cxgb4 qedr
"""
# Spaces between double quotes do not end a word, and a quote that is left open runs to the end.
WORD = re.compile(r'(?:[^\s"]|"[^"]*(?:"|$))+')
PLAIN_WORD = re.compile(r"[\w.-]+(=[\w.,:;!@$#+=/-]*)?")
# What follows is for init.
END = "--"


def bears_on_performance(word: str) -> bool:
    name = word.partition("=")[0].replace("-", "_")
    module, dot, _ = name.partition(".")
    is_listed = module in MODULES.split() if dot else name in PARAMETERS.split()
    return is_listed and bool(PLAIN_WORD.fullmatch(word))


def without_secrets(line: str) -> str:
    words = takewhile(lambda word: word != END, WORD.findall(line))
    return " ".join(filter(bears_on_performance, (word.replace('"', "") for word in words)))
