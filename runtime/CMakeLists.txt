hone_layer(runtime)
hone_flatbuffers(hone_runtime vm/manifest.fbs)
target_link_libraries(hone_runtime PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
