# SPDX-License-Identifier: BSD-3-Clause
find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
add_library(sanitized STATIC model/choices.c model/sim.c model/world.c ../src/programs/mem/window.c)
target_link_libraries(sanitized PRIVATE core_sources PUBLIC m ${sanitizers})
target_include_directories(sanitized PUBLIC ../src)
target_compile_options(sanitized PUBLIC ${sanitizers})

add_executable(crash model/crash.c model/drive.c)
target_link_libraries(crash sanitized)
add_test(NAME crash COMMAND crash)
add_executable(crash_logs model/appends.c model/crash_logs.c model/drive.c model/plain_writes.c)
target_link_libraries(crash_logs sanitized)
add_test(NAME crash_logs COMMAND crash_logs)
add_executable(crash_failover model/crash_failover.c model/clients.c model/drive.c model/faults.c
	model/log_ledger.c model/word_ledger.c)
target_link_libraries(crash_failover sanitized)
target_link_options(crash_failover PRIVATE LINKER:--wrap=free)
add_test(NAME crash_failover COMMAND crash_failover)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
	get_filename_component(name ${source} NAME_WE)
	add_executable(${name} ${source})
	target_link_libraries(${name} sanitized PkgConfig::CMOCKA)
	add_test(NAME ${name} COMMAND ${name})
endforeach()

target_link_libraries(test_signature pmemobj)
target_compile_definitions(test_released_log PRIVATE TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

add_executable(print_log tools/print_log.c)
target_link_libraries(print_log core)
add_executable(print_checksums unit/print_checksums.c)
target_link_libraries(print_checksums core)
add_executable(probe lab/probe.c)
target_link_libraries(probe core)

# Compiled here only so that the linters know it; tests/unit/test_c.py links it with libFuzzer.
add_library(fuzz_wire OBJECT unit/fuzz_wire.c)
target_link_libraries(fuzz_wire core)

# The NIC of known latency, for LD_PRELOAD.
set(nic_sources nic/clock.c nic/cm.c nic/device.c nic/providers.c nic/traffic.c)
add_library(nic MODULE ${nic_sources})
target_compile_options(nic PRIVATE -ftls-model=initial-exec -fno-semantic-interposition)
target_link_libraries(nic PRIVATE m ${CMAKE_DL_LIBS})
target_link_options(nic PRIVATE LINKER:-Bsymbolic)

target_sources(test_paging PRIVATE ${nic_sources})
target_compile_definitions(test_paging PRIVATE
	$<TARGET_PROPERTY:core_sources,INTERFACE_COMPILE_DEFINITIONS>)
