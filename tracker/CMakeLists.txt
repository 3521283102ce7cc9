hone_layer(tracker)
target_link_libraries(hone_tracker PUBLIC hone_rpc hone_database)
