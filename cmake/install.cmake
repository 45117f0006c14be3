# No installed file holds the prefix, so the tree can be moved.

include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/corepool")
install(TARGETS corepool corepool_static EXPORT corepool)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE-APACHE LICENSE-MIT docs/c.md docs/cpp.md TYPE DOC)

install(EXPORT corepool NAMESPACE corepool:: FILE corepool-config.cmake DESTINATION "${package_dir}")
write_basic_package_version_file(corepool-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/corepool-config-version.cmake" DESTINATION "${package_dir}")

file(RELATIVE_PATH pc_includedir
  "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN corepool_system_libraries " -l" pc_system_libraries)
set(pc_definitions "")
if(NOT COREPOOL_OPS)
  set(pc_definitions " -DCOREPOOL_NO_OPS")
endif()
configure_file(cmake/corepool.pc.in corepool.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/corepool.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
