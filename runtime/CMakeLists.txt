hone_layer(runtime)
target_link_libraries(hone_runtime PUBLIC fmt::fmt Threads::Threads)
