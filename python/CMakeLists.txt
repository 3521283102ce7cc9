find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS core.cpp running.cpp tuning.cpp)
target_link_libraries(_core PRIVATE hone_options hone::runtime hone::tuning)
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib)

# The package, with its libraries inside. It is no part of a plain `cmake --install`.
set(in_package COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY hone DESTINATION . ${in_package} PATTERN __pycache__ EXCLUDE)
install(TARGETS _core DESTINATION hone ${in_package})
install(TARGETS hone_runtime_library hone_tuning_library
  LIBRARY DESTINATION hone/lib ${in_package} NAMELINK_SKIP)
install(TARGETS hone-worker DESTINATION hone/lib/${worker_folder} ${in_package})
if(TARGET hone_onnxruntime_library)
  add_dependencies(_core hone_onnxruntime_library)
  install(TARGETS hone_onnxruntime_library DESTINATION hone/lib ${in_package})
endif()
if(HONE_SELF_CONTAINED)
  install(TARGETS hone DESTINATION hone/lib ${in_package})
  install(FILES _hone_command.py DESTINATION . ${in_package})
endif()
