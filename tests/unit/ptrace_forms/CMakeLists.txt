# The same test, built against each system's <sys/ptrace.h>. CMake's own check must find the form that is expected.
function(add_ptrace_form_test system expected)
  set(headers ${CMAKE_CURRENT_SOURCE_DIR}/${system})
  choose_ptrace_form(form_of_${system} ${headers})
  if(NOT form_of_${system} STREQUAL expected)
    message(FATAL_ERROR "choose_ptrace_form took ${system} for ${form_of_${system}}")
  endif()

  add_executable(ptrace-${system} ptrace_test.cpp)
  target_include_directories(ptrace-${system} BEFORE PRIVATE ${headers})
  target_compile_definitions(ptrace-${system} PRIVATE ${form_of_${system}})
  target_compile_options(ptrace-${system} PRIVATE -O0 -g1)
  target_link_libraries(ptrace-${system} PRIVATE project_headers GTest::gtest_main)
  add_test(NAME unit.ptrace.${system} COMMAND ptrace-${system})
  add_dependencies(unit-tests ptrace-${system})
endfunction()

add_ptrace_form_test(ptrace64 PTRACE_FORM_PTRACE64)
add_ptrace_form_test(five_arguments PTRACE_FORM_FIVE_ARGUMENTS)
add_ptrace_form_test(bsd PTRACE_FORM_BSD)
add_ptrace_form_test(linux PTRACE_FORM_LINUX)  # Has no folder: the system's own header.
