cmake_minimum_required(VERSION 4.4)
project(debugger-stop VERSION 0.2.0 LANGUAGES C CXX)

# A cross compiler is often a release behind.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16 AND NOT CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "debugger-stop needs GCC 16, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}")
endif()

include(CTest)
include(GNUInstallDirs)
include(cmake/PtraceForm.cmake)
include(cmake/InstallLayout.cmake)
include(cmake/Layers.cmake)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(CheckPIESupported)
check_pie_supported()
add_compile_options(-Wall -Wextra -Wshadow $<$<COMPILE_LANGUAGE:C,CXX>:-Wno-missing-field-initializers>
                    -fstack-protector-strong
                    -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections,--as-needed,-z,relro,-z,now)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(CLI11 2 REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
pkg_check_modules(libcap REQUIRED IMPORTED_TARGET libcap)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(libdeflate REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)
find_library(IBERTY_LIBRARY iberty PATHS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)
include(cmake/Slurm.cmake)

# The programs include their own headers by their paths from here.
add_library(source_root INTERFACE)
target_include_directories(source_root INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(source_root INTERFACE slurm_headers)

# For what links none of our libraries, and uses only what their headers define.
add_library(project_headers INTERFACE)
target_include_directories(project_headers INTERFACE include)
target_link_libraries(project_headers INTERFACE source_root)

# For what starts while the user waits, often once a node: loading libstdc++ would double its start-up time.
# It also means that a cluster's nodes need none of the compiler's libraries.
function(link_for_quick_start target)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
endfunction()

add_subdirectory(lib)
add_subdirectory(spank)
add_subdirectory(coordinator)
add_subdirectory(recorder)
add_subdirectory(stepd_helper)
add_subdirectory(sdebug)
add_subdirectory(etc)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
