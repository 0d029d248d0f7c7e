# SPDX-License-Identifier: GPL-2.0-only
include(${PROJECT_SOURCE_DIR}/cmake/fio-headers.cmake)
add_fio_headers(${FIO_TREE})

add_library(engines MODULE arrivals.c client.c glue.c node.c options.c plugin.c ranges.c sampler.c
	server.c streams.c targets.c)
set_target_properties(engines PROPERTIES PREFIX "" OUTPUT_NAME rpmabench-engines)
# The core is compiled in again, so that the linker can inline its fast path into fio's callbacks.
target_link_libraries(engines PRIVATE fio_headers core_sources)
set_target_properties(engines PROPERTIES C_VISIBILITY_PRESET hidden)
# With each function at the start of a cache line, a lone write on librpma takes some 6 ns less.
target_compile_options(engines PRIVATE -falign-functions=64)
# Not CMake's own switch for it, which adds a flag that clang-tidy refuses.
include(CheckLinkerFlag)
check_linker_flag(C -flto=auto HAVE_LTO)
if(HAVE_LTO)
	target_compile_options(engines PRIVATE -flto=auto)
	target_link_options(engines PRIVATE -flto=auto)
endif()
# Lazy binding lets the plugin load into the wrong fio far enough to say so. Our own symbols stay
# ours, and the code stays mapped when fio closes one job's handle while others run.
target_link_options(engines PRIVATE LINKER:-z,lazy LINKER:-z,nodelete LINKER:-Bsymbolic)

# fio passes an unknown engine name to dlopen().
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../src/rpmabench.h)
file(READ ../src/rpmabench.h header)
string(REGEX MATCHALL "\tMETHOD\\([A-Z_]+, [a-z_]+" ENGINE_NAMES "${header}")
list(TRANSFORM ENGINE_NAMES REPLACE ".*, (.*)" "librpma_\\1_client;librpma_\\1_server")
list(APPEND ENGINE_NAMES librpma_aof_client librpma_aof_server rpmabench_streams)
foreach(name ${ENGINE_NAMES})
	file(CREATE_LINK rpmabench-engines.so ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name} SYMBOLIC)
endforeach()
