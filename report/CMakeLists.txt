add_compile_options(-O1)

hone_layer(report)
target_link_libraries(hone_report PUBLIC hone_session)
