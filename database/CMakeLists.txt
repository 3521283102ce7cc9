find_package(SQLite3 REQUIRED)

hone_layer(database)
target_link_libraries(hone_database PUBLIC hone_runtime PRIVATE SQLite::SQLite3)
