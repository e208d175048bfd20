add_library(test_support STATIC command.cpp)
target_link_libraries(test_support PUBLIC source_root layer_model)
