# SPDX-License-Identifier: BSD-3-Clause
# Installation and the .deb. The source is installed too: deploy and "engines install" copy it.

set(home ${CMAKE_INSTALL_DATADIR}/rpmabench)
write_launcher(for-install/rpmabench ${CMAKE_INSTALL_FULL_BINDIR}
	${CMAKE_INSTALL_FULL_DATADIR}/rpmabench ${CMAKE_INSTALL_PREFIX}/${PRIVATE_LIB})
install(PROGRAMS ${PROJECT_BINARY_DIR}/for-install/rpmabench DESTINATION ${CMAKE_INSTALL_BINDIR})
install(TARGETS rpmabench-locate rpmabench-mem rpmabench-memlock rpmabench-pool rpmabench-verify
	DESTINATION ${PRIVATE_LIB})
if(PRIVATE_FIO)
	install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fio DESTINATION ${PRIVATE_LIB})
else()
	# One that an earlier installation left would still be used, with its old engines.
	install(CODE "file(REMOVE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${PRIVATE_LIB}/fio\")")
endif()
if(FIO_TREE)
	install(TARGETS engines DESTINATION ${PRIVATE_LIB})
	file(GLOB engine_links ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/*_*)
	install(FILES ${engine_links} DESTINATION ${PRIVATE_LIB})
endif()
install(DIRECTORY cmake docs engines examples jobs src tools DESTINATION ${home}
	USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(FILES CMakeLists.txt LICENSE README.md DESTINATION ${home})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES tools/completion.bash RENAME rpmabench
	DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES docs/rpmabench.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES docs/rpmabench-engines.7 DESTINATION ${CMAKE_INSTALL_MANDIR}/man7)

install(TARGETS core DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES src/rpmabench.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(WITH_LIBRPMA AND RPMA_FOUND)
	string(APPEND ALSO_REQUIRES " librpma")
endif()
if(WITH_PMDK AND PMEM_FOUND)
	string(APPEND ALSO_REQUIRES " libpmem")
endif()
file(RELATIVE_PATH PC_TO_PREFIX ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH PC_TO_INCLUDE ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
	${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/rpmabench.pc.in for-install/rpmabench.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/for-install/rpmabench.pc
	DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "rpmabench maintainers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "fio, iproute2, ibverbs-providers, ibverbs-utils")
# A host under test can do without these: they serve the controller and the virtual pair.
string(JOIN ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS jq numactl perftest pciutils ndctl dmidecode ethtool nvme-cli
	python3-venv openssh-client qemu-system-x86 busybox-static cpio kmod e2fsprogs dropbear-bin
	socat xz-utils debian-archive-keyring nbdkit)
include(CPack)
