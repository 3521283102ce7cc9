find_package(SQLite3 3.38 REQUIRED)  # For the operator ->>.

hone_layer(database)
target_link_libraries(hone_database PUBLIC hone_runtime PRIVATE SQLite::SQLite3)
