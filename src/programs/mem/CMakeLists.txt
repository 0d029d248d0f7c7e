# SPDX-License-Identifier: BSD-3-Clause
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
add_executable(rpmabench-mem arena.c chase.c contend.c cpus.c idle.c kernels.c loaded.c machine.c
	main.c options.c persist.c store.c stream.c topology.c window.c)
# Debian 11's libnuma has no pkg-config file.
target_link_libraries(rpmabench-mem core PkgConfig::JANSSON numa Threads::Threads m)
# A debug build would measure the compiler, and so would its own form of memset.
set_source_files_properties(chase.c kernels.c loaded.c persist.c
	PROPERTIES COMPILE_OPTIONS "-O2;-fno-builtin-memset")

# Without PMDK, the rows that need it are skipped.
if(NOT DEFINED WITH_PMDK OR WITH_PMDK)
	pkg_check_modules(MEM_PMDK IMPORTED_TARGET libpmem libpmemobj)
	if(MEM_PMDK_FOUND)
		target_compile_definitions(rpmabench-mem PRIVATE MEM_HAS_PMDK)
		target_link_libraries(rpmabench-mem PkgConfig::MEM_PMDK)
	endif()
endif()
