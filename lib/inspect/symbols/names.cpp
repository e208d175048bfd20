#include "debugger_stop/inspect/symbols/names.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <memory>

#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

/// From "int ns::f<a, b>(char) const" to "ns::f<a, b>".
std::string without_signature(std::string_view name) {
    int depth = 0;
    for (std::size_t at = name.rfind(')') + 1; at-- > 0;) {
        depth += name[at] == ')' ? 1 : name[at] == '(' ? -1 : 0;
        if (depth != 0) continue;
        name = name.substr(0, at);
        break;
    }
    // Only a template has a return type, and after "operator" brackets no longer pair up.
    std::size_t start = 0;
    const std::string_view head = name.substr(0, name.find("operator"));
    for (std::size_t at = 0; at < head.size() && name.ends_with('>'); ++at) {
        depth += std::string_view("<({[").find(head[at]) != std::string_view::npos ? 1 : 0;
        depth -= std::string_view(">)}]").find(head[at]) != std::string_view::npos ? 1 : 0;
        if (head[at] == ' ' && depth == 0) start = at + 1;
    }
    std::string result(name.substr(start));
    for (std::size_t tag = 0; (tag = result.find("[abi:")) != std::string::npos;)
        result.erase(tag, std::min(result.find(']', tag), result.size()) - tag + 1);
    return result;
}

}  // namespace

std::string source_name(std::string_view symbol) {
    // "@@GLIBC_2.34", and gcc's ".cold", ".part.0" and ".isra.0". An OpenMP region keeps its "._omp_fn.0".
    const std::size_t suffix = std::min(symbol.find_first_of("@.", 1), symbol.size());
    const std::string_view region =
        symbol.substr(suffix).starts_with("._omp_fn") ? symbol.substr(suffix) : "";
    std::string name(symbol.substr(0, suffix));

    if (name.starts_with("_Z")) {
        const std::unique_ptr<char, decltype(&std::free)> plain(
            abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
        if (plain) name = without_signature(plain.get());
    } else if (const std::size_t marker = name.find("_MOD_");
               name.starts_with("__") && marker != std::string::npos && marker > 2) {
        name = name.substr(2, marker - 2) + "::" + name.substr(marker + 5);  // gfortran's modules
    }
    return name.append(region);
}

std::string mpi_call_name(std::string_view function) {
    // Open MPI jumps to these two, leaving no frame of the call.
    if (function == "ompi_mpi_finalize") return "MPI_Finalize";
    if (function == "mca_pml_base_bsend_detach") return "MPI_Buffer_detach";
    std::string name = lower_case(function);
    // Open MPI's Fortran bindings are called ompi_recv_f.
    const bool is_binding = name.starts_with("ompi_") && name.ends_with("_f");
    if (is_binding || name.starts_with("pmpi_")) name.erase(0, 1);
    if (!name.starts_with("mpi_") || name.size() < 5 || name.find("::") != std::string::npos) return "";
    name.erase(name.find_last_not_of('_') + 1);
    for (const std::string_view suffix : {"_f08ts", "_f08", "_f"}) {
        if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
    }
    return name.size() < 5
               ? ""
               : "MPI_" + std::string(1, static_cast<char>(std::toupper(name[4]))) + name.substr(5);
}

bool is_mpi_library(std::string_view path) {
    const std::string_view name = file_name(path);
    return name.find("mpi") != std::string_view::npos && name.find(".so") != std::string_view::npos;
}

bool is_run_time_library(std::string_view path) {
    const auto prefixes = split(
        "[vdso] ld-linux libc.so libstdc++ libgcc_s libgfortran libpthread libevent "
        "libmpi libopen-pal libopen-rte mca_ libmca_ libpmi libuc libfabric libpsm "
        "libgomp libomp libiomp libopenblas libscipy_openblas libcuda.so",
        " ");
    return std::ranges::any_of(prefixes, [&](auto prefix) { return file_name(path).starts_with(prefix); });
}

bool is_start_up_function(std::string_view function) {
    return is_one_of(
        function,
        "_start __libc_start_main __libc_start_main_impl __libc_start_call_main clone __clone clone3 "
        "__clone3 __GI___clone __GI___clone3 thread_start start_thread");
}

}  // namespace debugger_stop
