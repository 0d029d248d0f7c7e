# SPDX-License-Identifier: BSD-3-Clause
# The libraries that a host preloads into the programs of a run.
find_package(Threads REQUIRED)

add_library(rpmabench-allow MODULE allow.c)
target_link_libraries(rpmabench-allow PRIVATE core ${CMAKE_DL_LIBS})
set(preloaded rpmabench-allow)

# A private fio lies in the source that it was built from.
if(PRIVATE_FIO AND NOT TARGET fio_headers)
	include(${PROJECT_SOURCE_DIR}/cmake/fio-headers.cmake)
	get_filename_component(private_tree ${PRIVATE_FIO} DIRECTORY)
	add_fio_headers(${private_tree})
endif()

if(TARGET fio_headers)
	set(engines ${PROJECT_SOURCE_DIR}/engines)
	add_library(rpmabench-seconds MODULE early_end.c seconds.c settling.c ${engines}/plugin.c)
	target_include_directories(rpmabench-seconds PRIVATE ${engines})
	set_target_properties(rpmabench-seconds PROPERTIES C_VISIBILITY_PRESET hidden)
	set_source_files_properties(early_end.c seconds.c ${engines}/plugin.c PROPERTIES
		COMPILE_OPTIONS "-include;${CMAKE_CURRENT_SOURCE_DIR}/weak_fio.h")
	target_link_libraries(rpmabench-seconds PRIVATE fio_headers m Threads::Threads)
	list(APPEND preloaded rpmabench-seconds)
endif()

set_target_properties(${preloaded} PROPERTIES PREFIX "")
install(TARGETS ${preloaded} DESTINATION ${PRIVATE_LIB})
