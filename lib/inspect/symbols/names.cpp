#include "debugger_stop/inspect/symbols/names.hpp"

#include <algorithm>
#include <cctype>
#include <csetjmp>
#include <cstdlib>

#include "debugger_stop/base/text.hpp"

// libiberty's. GCC installs that library, but not its header.
extern "C" int cplus_demangle_v3_callback(const char* symbol, int options,
                                          void (*append)(const char*, std::size_t, void*), void* state);

namespace debugger_stop {
namespace {

struct Demangling {
    std::string text;
    std::size_t limit = 0;
    std::jmp_buf at_limit{};
};

/// Returns false if it is no C++ name. The demangler has no way to be told to stop, but holds only stack
/// memory.
bool demangle(const char* symbol, Demangling& result) {
    const auto append = [](const char* piece, std::size_t size, void* state) {
        auto& demangling = *static_cast<Demangling*>(state);
        if (demangling.text.append(piece, size).size() > demangling.limit)
            std::longjmp(demangling.at_limit, 1);
    };
    constexpr int with_qualifiers = 2;  // DMGL_ANSI
    if (setjmp(result.at_limit) != 0) return true;
    return cplus_demangle_v3_callback(symbol, with_qualifiers, append, &result) != 0;
}

/// "work[abi:cxx11]" is "work".
std::string without_abi_tags(std::string name) {
    for (std::size_t tag = 0; (tag = name.find("[abi:", tag)) != std::string::npos;)
        name.erase(tag, std::min(name.find(']', tag), name.size()) - tag + 1);
    return name;
}

}  // namespace

std::string source_name(std::string_view symbol, std::size_t limit) {
    // "@@GLIBC_2.34", and gcc's ".cold", ".part.0" and ".isra.0". An OpenMP region keeps its "._omp_fn.0".
    const std::size_t suffix = std::min(symbol.find_first_of("@.", 1), symbol.size());
    const std::string_view region =
        symbol.substr(suffix).starts_with("._omp_fn") ? symbol.substr(suffix) : "";
    std::string name(symbol.substr(0, suffix));

    if (name.starts_with("_Z")) {
        if (Demangling plain{.limit = limit}; demangle(name.c_str(), plain))
            name = without_abi_tags(shortened(plain.text, limit));
    } else if (const std::size_t marker = name.find("_MOD_");
               name.starts_with("__") && marker != std::string::npos && marker > 2) {
        name = name.substr(2, marker - 2) + "::" + name.substr(marker + 5);  // gfortran's modules
    }
    return (name.ends_with("...") ? name : shortened(name, limit)).append(region);
}

std::string mpi_call_name(std::string_view function) {
    // Open MPI jumps to these two, leaving no frame of the call.
    if (function == "ompi_mpi_finalize") return "MPI_Finalize";
    if (function == "mca_pml_base_bsend_detach") return "MPI_Buffer_detach";
    std::string name = lower_case(function);
    // Open MPI's Fortran bindings are called ompi_recv_f.
    const bool is_binding = name.starts_with("ompi_") && name.ends_with("_f");
    if (is_binding || name.starts_with("pmpi_")) name.erase(0, 1);
    if (!name.starts_with("mpi_") || name.size() < 5 || name.contains("::")) return "";
    name.erase(name.find_last_not_of('_') + 1);
    for (const std::string_view suffix : {"_f08ts", "_f08", "_f"}) {
        if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
    }
    return name.size() < 5
               ? ""
               : "MPI_" + std::string(1, static_cast<char>(std::toupper(name[4]))) + name.substr(5);
}

bool is_start_up_function(std::string_view function) {
    return is_one_of(
        function,
        "_start __libc_start_main __libc_start_main_impl __libc_start_call_main clone __clone clone3 "
        "__clone3 __GI___clone __GI___clone3 thread_start start_thread");
}

}  // namespace debugger_stop
