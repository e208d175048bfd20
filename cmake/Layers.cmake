# add_layer(FOLDER [USES FOLDER...] [LINKS TARGET...])
#
# Builds lib/FOLDER as the static library layer_FOLDER. It may use only layers that were added before it. Its include
# path has the headers of those and no others, so an #include against the order does not compile.
function(add_layer folder)
  cmake_parse_arguments(arg "" "" "USES;LINKS" ${ARGN})
  string(MAKE_C_IDENTIFIER layer_${folder} target)

  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/${folder}/*.cpp)
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC ${arg_LINKS})

  set(headers ${PROJECT_BINARY_DIR}/include/${target})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${headers}/debugger_stop/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/debugger_stop/${folder} ${headers}/debugger_stop/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${headers})

  foreach(used IN LISTS arg_USES)
    string(MAKE_C_IDENTIFIER layer_${used} used_target)
    if(NOT TARGET ${used_target})
      message(FATAL_ERROR "lib/${folder} cannot use lib/${used}, which does not come before it")
    endif()
    target_link_libraries(${target} PUBLIC ${used_target})
  endforeach()
endfunction()
