# SPDX-License-Identifier: BSD-3-Clause
# What a host's facts need and a shell cannot do.
find_package(PkgConfig REQUIRED)
pkg_check_modules(LOCATE REQUIRED IMPORTED_TARGET libibverbs librdmacm)
add_executable(rpmabench-locate port.c ../transport/locate.c)
target_link_libraries(rpmabench-locate PkgConfig::LOCATE)
add_executable(rpmabench-pool pool.c)
target_link_libraries(rpmabench-pool core)
