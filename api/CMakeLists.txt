hone_layer(api)
target_link_libraries(hone_api PUBLIC hone_compiler hone_database hone_runners)
