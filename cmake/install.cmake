# What `cmake --install` and the Debian package hold. python/ has the rules for wheels.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# Installs hone::<name> with its pkg-config file, which holds wherever the tree is moved.
function(hone_install_library name description)
  get_target_property(file hone::${name} OUTPUT_NAME)
  install(TARGETS hone_${name}_library EXPORT hone INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  configure_file(cmake/library.pc.in ${file}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${file}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# Installs the headers that `header` includes by their paths in the project, and theirs in turn.
function(hone_install_includes_of header)
  set(waiting ${header})
  while(waiting)
    list(POP_FRONT waiting next)
    file(STRINGS ${next} included REGEX "^#include \"")
    list(TRANSFORM included REPLACE ".*\"(.*)\".*" "\\1")
    list(REMOVE_ITEM included ${found})
    list(APPEND found ${included})
    list(APPEND waiting ${included})
  endwhile()
  foreach(each IN LISTS found)
    cmake_path(GET each PARENT_PATH folder)
    install(FILES ${each} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/hone/${folder})
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header} ${found})
endfunction()

add_custom_target(programs DEPENDS hone-runner hone_runtime_library)
install(TARGETS hone-runner)
hone_install_library(runtime "Loads and runs Hone modules")
install(FILES include/hone/runtime.h include/hone/runtime.hpp
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/hone)
install(DIRECTORY deploy DESTINATION ${CMAKE_INSTALL_DOCDIR})

if(NOT HONE_THIN)
  add_dependencies(programs hone hone-worker hone_tuning_library)
  install(TARGETS hone)
  install(TARGETS hone-worker DESTINATION ${CMAKE_INSTALL_LIBDIR}/${worker_folder})
  hone_install_library(tuning "Tunes and compiles models with Hone")
  install(FILES include/hone/tuning.hpp include/hone/compiler.hpp
    DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/hone)
  hone_install_includes_of(include/hone/compiler.hpp)
  install(TARGETS hone_compiler_library EXPORT hone
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/hone)
  configure_file(cmake/compiler.pc.in hone-compiler.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/hone-compiler.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
  install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR})
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hone)
install(EXPORT hone NAMESPACE hone:: FILE hone-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(hone-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/hone-config.cmake ${PROJECT_BINARY_DIR}/hone-config-version.cmake
  DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Hone developers")
set(CPACK_PACKAGE_DESCRIPTION
  "Hone finds the fastest way to run a model's kernels on your own devices,\nand compiles with it.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libdlpack-dev, libfmt-dev")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
if(HONE_THIN)
  set(CPACK_PACKAGE_NAME hone-runtime)
  set(CPACK_DEBIAN_PACKAGE_CONFLICTS hone)
endif()
include(CPack)
