#include "recorder/lookup.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>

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

/// Null beyond the last.
const char* name_of_loaded_file(unsigned number) {
    struct Search {
        unsigned left;
        const char* name;
    } search{number, nullptr};
    dl_iterate_phdr(
        [](dl_phdr_info* file, std::size_t, void* state) {
            auto& [left, name] = *static_cast<Search*>(state);
            if (left-- > 0) return 0;
            name = file->dlpi_name;
            return 1;
        },
        &search);
    return search.name;
}

/// RTLD_NEXT does not see an MPI that was opened with RTLD_LOCAL, as Python opens its extensions.
void* find_in_local_library(const char* name) {
    static std::atomic<void*> known_library;
    if (void* library = known_library) return dlsym(library, name);
    for (unsigned number = 1; const char* file = name_of_loaded_file(number); ++number) {
        void* library = dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
        if (library == nullptr) continue;
        void* found = dlsym(library, name);
        if (found != nullptr && !are_in_one_file(found, &known_library)) {
            known_library = library;  // It stays open, because we keep pointers into it.
            return found;
        }
        dlclose(library);
    }
    return nullptr;
}

}  // namespace

void* find_next(const char* name) {
    void* found = dlsym(RTLD_NEXT, name);
    if (found == nullptr) found = find_in_local_library(name);
    dlerror();  // The program must not find an error of ours there.
    return found;
}

void* find_variable(const char* name) {
    void* found = dlsym(RTLD_DEFAULT, name);
    return found != nullptr ? found : find_next(name);
}

bool are_in_one_file(const void* one, const void* other) {
    Dl_info ones{};
    Dl_info others{};
    return dladdr(one, &ones) != 0 && dladdr(other, &others) != 0 && ones.dli_fbase == others.dli_fbase;
}

}  // namespace debugger_stop::recorder
