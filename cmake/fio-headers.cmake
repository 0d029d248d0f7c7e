# SPDX-License-Identifier: BSD-3-Clause
# Makes the target fio_headers: those of a configured source, as fio's own Makefile compiles them.
function(add_fio_headers tree)
	if(NOT EXISTS ${tree}/config-host.h)
		message(FATAL_ERROR "${tree} is not a configured fio source; run ./configure there")
	endif()
	file(STRINGS ${tree}/FIO-VERSION-GEN version_line REGEX "^DEF_VER=")
	string(REPLACE "DEF_VER=" "" fio_version ${version_line})
	math(EXPR long_bits "${CMAKE_SIZEOF_VOID_P} * 8")

	add_library(fio_headers INTERFACE)
	target_include_directories(fio_headers SYSTEM INTERFACE ${tree})
	target_compile_options(fio_headers INTERFACE "SHELL:-include config-host.h")
	target_compile_definitions(fio_headers INTERFACE _LARGEFILE_SOURCE _FILE_OFFSET_BITS=64
		FIO_INTERNAL FIO_INC_DEBUG BITS_PER_LONG=${long_bits} RB_PLUGIN
		RB_FIO_VERSION="${fio_version}")
endfunction()
