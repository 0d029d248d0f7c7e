# SPDX-License-Identifier: BSD-3-Clause
include(CheckCSourceCompiles)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(RDMA REQUIRED IMPORTED_TARGET libibverbs librdmacm libpmem)
pkg_check_modules(BLKID REQUIRED IMPORTED_TARGET blkid)
if(WITH_LIBRPMA)
	pkg_check_modules(RPMA IMPORTED_TARGET librpma>=1.2)
endif()

# The sources and what they need, as a target, so that tests can compile them with sanitizers.
add_library(core_sources INTERFACE)
target_sources(core_sources INTERFACE apm.c base.c client.c client_alone.c client_setup.c client_wait.c
	checksum.c gate.c signature.c gpspm.c log.c log_recover.c region.c replicas.c replicas_setup.c server.c
	gpspm_target.c schedule.c streams.c ticker.c wire.c transport/link.c
	transport/rdma.c transport/verbs.c transport/verbs_io.c
	transport/verbs_queues.c)
target_include_directories(core_sources INTERFACE .)
target_link_libraries(core_sources INTERFACE PkgConfig::RDMA PkgConfig::BLKID Threads::Threads m rt)

set(CMAKE_REQUIRED_INCLUDES ${RDMA_INCLUDE_DIRS})
check_c_source_compiles("#include <infiniband/verbs.h>
	int main(void) { return IBV_QP_EX_WITH_FLUSH; }" HAVE_IBV_FLUSH)
if(HAVE_IBV_FLUSH)
	target_compile_definitions(core_sources INTERFACE RB_HAVE_IBV_FLUSH)
endif()
if(WITH_LIBRPMA AND RPMA_FOUND)
	target_sources(core_sources INTERFACE transport/librpma.c)
	target_compile_definitions(core_sources INTERFACE RB_HAVE_LIBRPMA)
	target_link_libraries(core_sources INTERFACE PkgConfig::RPMA)
	if(HAVE_IBV_FLUSH AND RPMA_VERSION VERSION_GREATER_EQUAL 1.3)
		target_compile_definitions(core_sources INTERFACE RB_LIBRPMA_HAS_NATIVE_FLUSH)
	endif()
endif()

add_library(core STATIC)
set_target_properties(core PROPERTIES OUTPUT_NAME rpmabench C_VISIBILITY_PRESET hidden)
target_link_libraries(core PRIVATE core_sources)
target_include_directories(core PUBLIC .)

add_executable(rpmabench-verify verify/appends.c verify/main.c verify/options.c verify/writes.c)
target_link_libraries(rpmabench-verify core)

add_subdirectory(mem)
