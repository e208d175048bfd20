// What can be told about code from the names of its file and function.
#pragma once

#include <string_view>

namespace debugger_stop {

bool is_c_library(std::string_view path);
bool is_gpu_library(std::string_view path);
bool is_mpi_library(std::string_view path);
bool is_openmp_library(std::string_view path);
/// Ours, also if its file has been replaced since it was loaded.
bool is_recorder(std::string_view path);
/// Whether MPI communicates through it. Such a library has threads of its own.
bool is_transport_library(std::string_view path);

/// Whether a library acts only on the program's behalf: those of languages, MPI, OpenMP and the like.
bool is_run_time_library(std::string_view path);

/// Takes a name such as "MPI_Test". Such a call returns at once, and the program is likely to repeat it.
bool is_polling_call(std::string_view call);

/// Whether the call only asks about the rank itself, as MPI_Wtime does.
bool is_local_call(std::string_view call);

}  // namespace debugger_stop
