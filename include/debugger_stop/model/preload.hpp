// For the plugin and `sdebug run`, which link to libc alone.

#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace debugger_stop {

/// Puts the MPI recorder into an environment. `get` gives a variable's text or null, and `set` takes a name
/// and a text.
template <typename Get, typename Set>
void preload_recorder(const char* path, Get get, Set set) {
    // To a list with colons, unless that has it already.
    const auto append = [&](const char* variable, const char* item) {
        const char* old = get(variable);
        if (old != nullptr && std::strstr(old, item) != nullptr) return;
        const bool is_first = old == nullptr || *old == '\0';
        char* longer = nullptr;
        if (asprintf(&longer, "%s%s%s", is_first ? "" : old, is_first ? "" : ":", item) < 0) return;
        set(variable, longer);
        std::free(longer);
    };
    // It comes last, so that another tool reaches it whichever way that looks for MPI's functions.
    append("LD_PRELOAD", path);
    // For a program that has replaced the recorder's __asan_default_options with its own.
    append("ASAN_OPTIONS", "verify_asan_link_order=0");
}

}  // namespace debugger_stop
