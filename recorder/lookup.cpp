#include "recorder/lookup.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

// glibc 2.34 gave these new versions, which an older glibc lacks.
#ifdef __x86_64__
#define FIRST_VERSION(name) __asm__(".symver " #name "," #name "@GLIBC_2.2.5")
#else
#define FIRST_VERSION(name) __asm__(".symver " #name "," #name "@GLIBC_2.17")
#endif
FIRST_VERSION(dladdr);
FIRST_VERSION(dlclose);
FIRST_VERSION(dlerror);
FIRST_VERSION(dlopen);
FIRST_VERSION(dlsym);

namespace debugger_stop::recorder {
namespace {

struct LoadedFile {
    const char* name = nullptr;  ///< Null beyond the last.
    std::uintptr_t begin = UINTPTR_MAX;
    std::uintptr_t end = 0;

    bool has(const void* address) const {
        return reinterpret_cast<std::uintptr_t>(address) >= begin &&
               reinterpret_cast<std::uintptr_t>(address) < end;
    }
};

LoadedFile loaded_file(unsigned number) {
    struct Search {
        unsigned left;
        LoadedFile file;
    } search{number};
    dl_iterate_phdr(
        [](dl_phdr_info* info, std::size_t, void* state) {
            auto& [left, file] = *static_cast<Search*>(state);
            if (left-- > 0) return 0;
            file.name = info->dlpi_name;
            for (const auto& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
                if (segment.p_type != PT_LOAD) continue;
                file.begin = std::min<std::uintptr_t>(file.begin, info->dlpi_addr + segment.p_vaddr);
                file.end =
                    std::max<std::uintptr_t>(file.end, info->dlpi_addr + segment.p_vaddr + segment.p_memsz);
            }
            return 1;
        },
        &search);
    return search.file;
}

/// These two only grow. Their libraries stay open, because we keep pointers into them.
struct LocalMpi {
    std::atomic<void*> init;
    std::atomic<void*> library;
};
constinit std::array<LocalMpi, most_scopes> local_mpis{};

struct Caller {
    LoadedFile file;
    std::atomic<Scope> scope;  ///< 0 until the file is there.
};
constinit std::array<Caller, 256> callers{};
std::atomic<unsigned> caller_count;

/// 0 unless the file has an MPI, or needs one.
Scope scope_of(const LoadedFile& file) {
    void* library = *file.name != '\0' ? dlopen(file.name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (library == nullptr) return 0;
    void* init = dlsym(library, "PMPI_Init");
    if (init == nullptr) init = dlsym(library, "MPI_Init");
    for (Scope scope = 1; scope < most_scopes && init != nullptr && !are_in_one_file(init, &callers);
         ++scope) {
        void* known = nullptr;
        if (local_mpis[scope].init.compare_exchange_strong(known, init)) local_mpis[scope].library = library;
        while (local_mpis[scope].library == nullptr) sched_yield();
        if (known == nullptr || known == init) return scope;
    }
    dlclose(library);
    return 0;
}

}  // namespace

Scope local_scope_of(const void* caller) {
    for (const Caller& known :
         std::span(callers).first(std::min<std::size_t>(caller_count, callers.size()))) {
        if (known.scope != 0 && known.file.has(caller)) return known.scope;
    }
    LoadedFile file;
    for (unsigned number = 0; (file = loaded_file(number)).name != nullptr && !file.has(caller);) ++number;
    Scope scope = file.name != nullptr ? scope_of(file) : 0;
    // A caller that has jumped to us, or leaves linking to its user, gets the MPI that is in use, or else the
    // first.
    if (scope == 0 && local_mpis[1].library != nullptr) scope = 1;
    for (unsigned number = 1; scope == 0 && loaded_file(number).name != nullptr; ++number)
        scope = scope_of(loaded_file(number));
    dlerror();
    if (const unsigned place = scope != 0 && file.name != nullptr ? caller_count++ : callers.size();
        place < callers.size()) {
        callers[place].file = file;
        callers[place].scope = scope;
    }
    return scope;
}

void* find_next(Scope scope, const char* name) {
    void* found = dlsym(scope == 0 ? RTLD_NEXT : local_mpis[scope].library.load(), name);
    dlerror();  // The program must not find an error of ours there.
    return found;
}

void* find_variable(Scope scope, const char* name) {
    void* found = dlsym(RTLD_DEFAULT, name);
    return found != nullptr ? found : find_next(scope, name);
}

bool are_in_one_file(const void* one, const void* other) {
    Dl_info ones{};
    Dl_info others{};
    return dladdr(one, &ones) != 0 && dladdr(other, &others) != 0 && ones.dli_fbase == others.dli_fbase;
}

}  // namespace debugger_stop::recorder
