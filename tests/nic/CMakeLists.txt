# SPDX-License-Identifier: BSD-3-Clause
# The bare loops, against which tools/bench holds the engines' wire latency.
find_package(PkgConfig REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

pkg_check_modules(VERBS REQUIRED IMPORTED_TARGET libibverbs librdmacm)
add_executable(bare_verbs bare_loop.c bare_verbs.c)
target_link_libraries(bare_verbs PkgConfig::VERBS)

pkg_check_modules(BARE_RPMA IMPORTED_TARGET librpma>=1.2)
if(BARE_RPMA_FOUND)
	add_executable(bare_librpma bare_loop.c bare_librpma.c)
	target_link_libraries(bare_librpma PkgConfig::BARE_RPMA PkgConfig::VERBS)
endif()
