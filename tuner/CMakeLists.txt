hone_layer(tuner)
# XGBoost's CMake package needs its command-line program, which Debian ships apart.
pkg_check_modules(XGBOOST REQUIRED IMPORTED_TARGET xgboost>=1.7)
target_link_libraries(hone_tuner PUBLIC hone_database hone_rpc PRIVATE PkgConfig::XGBOOST)
