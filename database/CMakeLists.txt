find_package(SQLite3 3.38 REQUIRED)  # For the operator ->>.

pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)  # For base64.

hone_layer(database)
target_link_libraries(hone_database PUBLIC hone_runtime PRIVATE SQLite::SQLite3 PkgConfig::SODIUM)
