// Distributions strip Open MPI of the DWARF that its queue library needs, but ship the headers that it came
// from.

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/runtimes/open_mpi.hpp"
#include "debugger_stop/os/atomic_file.hpp"
#include "debugger_stop/os/child.hpp"
#include "debugger_stop/os/file.hpp"

namespace debugger_stop {
namespace {

// Debian leaves out a header that peruse-internal.h includes, and since Open MPI 5 those for its threads.
constexpr std::string_view types_source = R"(
#define _PERUSE_INTERNAL_H_
#include "ompi_config.h"
#if defined MCA_threads_base_include_HEADER && !__has_include("opal/mca/threads/pthreads/threads_pthreads_mutex.h")
#undef MCA_threads_base_include_HEADER
#undef MCA_threads_mutex_base_include_HEADER
#undef MCA_threads_tsd_base_include_HEADER
#define MCA_threads_base_include_HEADER <pthread.h>
#define MCA_threads_mutex_base_include_HEADER <pthread.h>
#define MCA_threads_tsd_base_include_HEADER <pthread.h>
#include <pthread.h>
#pragma GCC diagnostic ignored "-Wimplicit-function-declaration"
typedef pthread_mutex_t opal_thread_internal_mutex_t;
typedef pthread_cond_t opal_thread_internal_cond_t;
typedef pthread_key_t opal_tsd_key_t;
#endif
#include "ompi/communicator/communicator.h"
#include "ompi/datatype/ompi_datatype.h"
#include "ompi/mca/pml/base/pml_base_recvreq.h"
#include "ompi/mca/pml/base/pml_base_sendreq.h"
#include "ompi/mca/topo/topo.h"
enum {
    mca_project_major_version = OMPI_MAJOR_VERSION,
    mca_project_minor_version = OMPI_MINOR_VERSION,
    mca_project_release_version = OMPI_RELEASE_VERSION
};
)";

constexpr std::string_view lack = "its Open MPI has no debug information";

Fd file_in_memory(std::string_view contents = "") {
    Fd file(check(memfd_create("types", MFD_CLOEXEC), "memfd_create"));
    if (!write_all(file.get(), contents)) throw_errno("cannot write to memory");
    return file;
}

std::string contents_of(const Fd& file) {
    lseek(file.get(), 0, SEEK_SET);
    return read_to_end(file.get()).value_or("");
}

std::string compile(const std::string& headers, Duration timeout) {
    if (access((headers + "/openmpi/ompi_config.h").c_str(), R_OK) != 0)
        throw Error("{}; install its debug symbols, or its headers (libopenmpi-dev), on the nodes", lack);
    const Fd source = file_in_memory(types_source);
    const Fd messages = file_in_memory();
    const Fd object = file_in_memory();
    try {
        Child compiler({.arguments = {"cc", "-g", "-fno-eliminate-unused-debug-types", "-shared", "-nostdlib",
                                      "-pipe", "-I" + headers, "-I" + headers + "/openmpi",
                                      "-I" + headers + "/../../pmix2/include", "-x", "c", "/dev/stdin", "-o",
                                      "/proc/self/fd/3"},
                        .descriptors = {source.get(), messages.get(), messages.get(), object.get()},
                        .signal_when_orphaned = SIGKILL});
        if (!compiler.process().exits_within(timeout)) throw Error("cc did not finish in time");
        if (compiler.wait().shell_status() == 0) return contents_of(object);
    } catch (const std::exception& error) {
        throw Error("{}, and its headers cannot be compiled: {}", lack, error.what());
    }
    const std::string text = contents_of(messages);
    const std::string_view error = std::string_view(text).substr(std::min(text.find("error"), text.size()));
    throw Error("{}, and its headers do not compile: {}", lack, error.substr(0, error.find('\n')));
}

/// Open MPI records its release in each component, and the size of each of its classes.
bool fits(const Binary& object, const MpiSymbols& symbols) {
    const CTypes types(object);
    if (types.find("opal_class_t") == nullptr) return false;
    MemoryCopy memory(symbols.image());
    const auto is_same_number = [&](const char* name) {
        return types.constant(name) ==
               types.field("mca_base_component_t", name)
                   .number(memory, symbols.address_of("mca_pml_base_selected_component"));
    };
    const auto is_same_size = [&](const std::string& name) {
        return types.type(name).size() ==
               types.field("opal_class_t", "cls_sizeof").number(memory, symbols.address_of(name + "_class"));
    };
    return std::ranges::all_of(std::array{"mca_project_major_version", "mca_project_minor_version",
                                          "mca_project_release_version"},
                               is_same_number) &&
           std::ranges::all_of(
               std::array{"ompi_communicator_t", "ompi_datatype_t", "ompi_group_t", "ompi_proc_t",
                          "ompi_request_t", "mca_pml_base_recv_request_t", "mca_pml_base_send_request_t"},
               is_same_size);
}

/// Empty if there is nowhere to keep the types, or nothing to know this build by.
std::string cache_path(const Binary& mpi) {
    const char* cache = std::getenv("XDG_CACHE_HOME");
    const char* home = std::getenv("HOME");
    if (mpi.build_id().empty() || (cache == nullptr && home == nullptr)) return "";
    return fmt::format("{}/debugger-stop/open-mpi-{}-{:x}.so",
                       cache != nullptr ? cache : std::string(home) + "/.cache", mpi.build_id(),
                       std::hash<std::string_view>()(types_source));
}

void keep(const std::string& path, std::string_view object) try {
    std::filesystem::create_directories(folder_of(path));
    AtomicFile file(path, "the cache");
    file.write(object);
    file.commit();
} catch (const std::exception&) {
    // They are compiled again next time.
}

}  // namespace

std::unique_ptr<Binary> compile_open_mpi_types(const MpiSymbols& symbols, std::string_view library,
                                               Duration timeout) {
    const auto load = [&](std::string_view object) {
        auto binary = std::make_unique<Binary>(MappedFile{file_in_memory(object), "types"},
                                               Binary::SymbolSource::own_file);
        return fits(*binary, symbols) ? std::move(binary) : nullptr;
    };
    const std::string cache = cache_path(*symbols.find("MPIR_dll_name")->binary);
    if (auto kept = load(read_file(cache).value_or(""))) return kept;

    // The library is in lib/openmpi, or on Debian in openmpi/lib/openmpi3.
    const std::string object =
        compile(symbols.image().resolve(folder_of(library)) + "../../include", timeout);
    auto fresh = load(object);
    if (!fresh) throw Error("{}, and the headers that are installed are of another build", lack);
    if (!cache.empty()) keep(cache, object);
    return fresh;
}

}  // namespace debugger_stop
