// _PTRACE, the project's only way to ptrace. cmake/PtraceForm.cmake picks the form for the system.
#pragma once

#include <sys/ptrace.h>
#include <sys/types.h>

#include <cstdint>

namespace debugger_stop {

/// ptrace's address and data are numbers for some requests and pointers for others.
class PtraceWord {
public:
    PtraceWord(std::uintptr_t number) : value_(number) {}
    template <typename T>
    PtraceWord(T* pointer) : value_(reinterpret_cast<std::uintptr_t>(pointer)) {}

    template <typename T>
    T as() const {
        // The one cast that serves integers and pointers alike.
        return (T)value_;  // NOLINT(modernize-avoid-c-style-cast)
    }

private:
    std::uintptr_t value_;
};

// The PT_* names of requests exist everywhere; glibc has them beside its PTRACE_* names.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
inline long _PTRACE(int request, pid_t pid, PtraceWord address, PtraceWord data) {
#if defined(PTRACE_FORM_PTRACE64)
    return ptrace64(request, static_cast<long long>(pid), address.as<long long>(), data.as<int>(), nullptr);
#elif defined(PTRACE_FORM_FIVE_ARGUMENTS)
    return ptrace(request, pid, address.as<int*>(), data.as<int>(), nullptr);
#elif defined(PTRACE_FORM_BSD)
    return ptrace(request, pid, address.as<caddr_t>(), data.as<int>());
#elif defined(PTRACE_FORM_LINUX)
    return ptrace(static_cast<decltype(PTRACE_CONT)>(request), pid, address.as<void*>(), data.as<void*>());
#else
#error "no form of ptrace was chosen"
#endif
}

/// The address that tells PT_CONTINUE and PT_DETACH to resume where the process stopped.
#if defined(PTRACE_FORM_LINUX)
inline constexpr std::uintptr_t where_it_stopped = 0;
#else
inline constexpr std::uintptr_t where_it_stopped = 1;
#endif

/// Resumes a tracee, delivering `signal` unless it is 0. Fails only if the tracee has been killed.
inline bool ptrace_resume(pid_t pid, int signal = 0) {
    return _PTRACE(PT_CONTINUE, pid, where_it_stopped, signal) == 0;
}

/// Like ptrace_resume, and ends the trace.
inline bool ptrace_detach(pid_t pid, int signal = 0) {
    return _PTRACE(PT_DETACH, pid, where_it_stopped, signal) == 0;
}

}  // namespace debugger_stop
