# The libraries, in their order. docs/architecture.md says what each holds.
add_layer(base LINKS fmt::fmt)
add_layer(os USES base LINKS Threads::Threads)
add_layer(slurm USES os)  # It does not link libslurm: srun brings its own copy, and the helper needs none.
add_layer(wire USES os LINKS nlohmann_json::nlohmann_json)
add_layer(model USES slurm)
add_layer(protocol USES model wire)
add_layer(analysis USES model)
add_layer(formats USES analysis LINKS nlohmann_json::nlohmann_json)
add_layer(tracer USES protocol)
add_layer(inspect/image USES os LINKS PkgConfig::libdw)
add_layer(inspect/symbols USES inspect/image model LINKS PkgConfig::libdeflate ${IBERTY_LIBRARY})
add_layer(inspect/unwind USES inspect/symbols)
add_layer(inspect/values USES inspect/symbols)
add_layer(inspect/python USES inspect/unwind LINKS nlohmann_json::nlohmann_json)
add_layer(inspect/runtimes USES inspect/unwind inspect/values protocol LINKS ${CMAKE_DL_LIBS})

set_source_files_properties(base/fmt.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(layer_slurm SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
target_include_directories(layer_inspect_symbols SYSTEM PRIVATE ${IBERTY_INCLUDE_DIR})
target_compile_definitions(layer_inspect_symbols PRIVATE HAVE_DECL_BASENAME=1)  # Or libiberty.h declares its own.

set(processor_file os/processors/${CMAKE_SYSTEM_PROCESSOR}.cpp)
if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${processor_file})
  message(FATAL_ERROR "debugger-stop runs on x86_64 and aarch64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()
choose_ptrace_form(PTRACE_FORM)
target_sources(layer_os PRIVATE ${processor_file})
target_compile_definitions(layer_os PUBLIC ${PTRACE_FORM})
target_include_directories(layer_os SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})

# The HTML page is compiled in, with its script.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS formats/stack_page.html formats/stack_page.js)
file(READ formats/stack_page.js script)
file(READ formats/stack_page.html page)
string(REPLACE "@script@" "${script}" page "${page}")
configure_file(formats/stack_page.hpp.in generated/stack_page.hpp @ONLY)
target_include_directories(layer_formats SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
