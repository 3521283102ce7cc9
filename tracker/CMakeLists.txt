hone_layer(tracker)
target_link_libraries(hone_tracker PUBLIC hone_rpc hone_database)
# Their time goes to the kernel and to people, and their header-only libraries are slow to optimise.
set_source_files_properties(grants.cpp web/http_server.cpp PROPERTIES COMPILE_OPTIONS -O1)
