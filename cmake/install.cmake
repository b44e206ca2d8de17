include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/tine")
install(TARGETS tine_static tine_shared EXPORT tineTargets
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT tineTargets NAMESPACE tine:: DESTINATION "${package_dir}")
write_basic_package_version_file(tineConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/tineConfig.cmake cmake/FindTineHwloc.cmake
              "${PROJECT_BINARY_DIR}/tineConfigVersion.cmake"
        DESTINATION "${package_dir}")

# Relative paths, so that the file holds for any prefix chosen at install time.
file(RELATIVE_PATH pc_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
file(RELATIVE_PATH prefix_to_include "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/tine.pc.in tine.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/tine.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

get_property(adapters GLOBAL PROPERTY tine_adapters)
foreach(name ${adapters})
  get_property(module GLOBAL PROPERTY tine_${name}_module)
  install(TARGETS tine_${name} tine_${name}_shared EXPORT tineTargets)
  configure_file(cmake/tine-adapter.pc.in tine-${name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/tine-${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endforeach()
