#include "debugger_stop/model/libraries.hpp"

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/recording.hpp"

namespace debugger_stop {

bool is_c_library(std::string_view path) { return file_name(path).starts_with("libc.so"); }

bool is_gpu_library(std::string_view path) {
    return starts_with_one_of(file_name(path), "libcuda libamdhip");
}

bool is_recorder(std::string_view path) { return file_name(path).starts_with(recording::library_name); }

bool is_mpi_library(std::string_view path) {
    const std::string_view name = file_name(path);
    return name.contains("mpi") && name.contains(".so");
}

bool is_openmp_library(std::string_view path) {
    return starts_with_one_of(file_name(path), "libgomp libomp libiomp");
}

bool is_transport_library(std::string_view path) {
    const bool is_libfabrics_provider = path.ends_with("-fi.so");
    return is_libfabrics_provider ||
           starts_with_one_of(file_name(path),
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

bool is_local_call(std::string_view call) {
    return starts_with_one_of(call,
                              "MPI_Wti MPI_Comm_rank MPI_Comm_size MPI_Type_ MPI_Get_count MPI_Pack "
                              "MPI_Unpack MPI_Group_ MPI_Reduce_local");
}

}  // namespace debugger_stop
