hone_layer(runners)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
target_link_libraries(hone_runners PUBLIC hone_rpc PRIVATE PkgConfig::SECCOMP)
