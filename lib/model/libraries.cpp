#include "debugger_stop/model/libraries.hpp"

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {

bool is_mpi_library(std::string_view path) {
    const std::string_view name = file_name(path);
    return name.contains("mpi") && name.contains(".so");
}

bool is_openmp_library(std::string_view path) {
    return starts_with_one_of(file_name(path), "libgomp libomp libiomp");
}

bool is_transport_library(std::string_view path) {
    return starts_with_one_of(file_name(path),
                              "libevent libopen-pal libopen-rte mca_ libmca_ libpmi libuc libfabric libpsm");
}

bool is_run_time_library(std::string_view path) {
    return is_openmp_library(path) || is_transport_library(path) ||
           starts_with_one_of(file_name(path),
                              "[vdso] ld-linux libc.so libstdc++ libgcc_s libgfortran libpthread libmpi "
                              "libopenblas libscipy_openblas libcuda.so");
}

bool is_polling_call(std::string_view call) {
    return call.starts_with("MPI_Test") || call == "MPI_Iprobe" || call == "MPI_Improbe";
}

}  // namespace debugger_stop
