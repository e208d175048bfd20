#include "debugger_stop/inspect/threads/thread_wait.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

#include <algorithm>

#include <fmt/core.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/os/process.hpp"
#include "debugger_stop/os/tcp_connections.hpp"

namespace debugger_stop {
namespace {

using Kind = ThreadWait::Kind;

/// A longer sleep is no part of a loop that polls.
constexpr Address longest_nap_in_seconds = 59;

/// Null unless the call's first argument is a descriptor.
const char* name_of_call_on_descriptor(long number) {
#define NAMED(name) \
    case SYS_##name: return #name
    switch (number) {
        NAMED(read);
        NAMED(readv);
        NAMED(pread64);
        NAMED(write);
        NAMED(writev);
        NAMED(pwrite64);
        NAMED(recvfrom);
        NAMED(recvmsg);
        NAMED(sendto);
        NAMED(sendmsg);
        NAMED(connect);
        NAMED(accept);
        NAMED(accept4);
        NAMED(flock);
        NAMED(fcntl);
        NAMED(fsync);
        NAMED(fdatasync);
        NAMED(ioctl);
        NAMED(close);
        default: return nullptr;
    }
#undef NAMED
}

bool is_poll(long number) {
#ifdef SYS_poll
    if (number == SYS_poll) return true;
#endif
    return number == SYS_ppoll;
}

std::string describe_descriptor(pid_t thread, int descriptor) {
    const std::string target = descriptor_target(thread, descriptor);
    if (target.starts_with('/') && !target.starts_with("/dev/pts/")) return fmt::format("\"{}\"", target);
    if (descriptor >= 0 && descriptor <= 2)
        return descriptor == 0 ? "standard input" : descriptor == 1 ? "standard output" : "standard error";
    if (const std::string peer =
            target.starts_with("socket:") ? TcpConnections().peer_of(thread, descriptor) : "";
        !peer.empty())
        return "a socket to " + peer;
    return fmt::format("{}descriptor {}",
                       target.starts_with("socket:") ? "a socket, "
                       : target.starts_with("pipe:") ? "a pipe, "
                                                     : "",
                       descriptor);
}

/// glibc waits for a thread's end on a word that holds its id, and for a mutex on one that holds 2, or the
/// holder's id if the mutex is robust. A mutex also has that id in a field of its own.
std::optional<ThreadWait> wait_for_thread(const ProcessImage& image, const SystemCall& futex, bool is_join) {
    MemoryCopy memory(image);
    const auto value = static_cast<std::uint32_t>(futex.arguments[2]);
    const Address command = futex.arguments[1] & FUTEX_CMD_MASK;
    const Address owner =
        memory.word_at(futex.arguments[0] + offsetof(pthread_mutex_t, __data.__owner), sizeof(int))
            .value_or(0);
    const bool is_mutex =
        !is_join && (value == 2 || (value & FUTEX_TID_MASK) == owner || command == FUTEX_LOCK_PI);
    if (!is_join && (!is_mutex || owner == 0)) return std::nullopt;

    for (const pid_t thread : image.threads()) {
        if (static_cast<Address>(id_within_namespace(thread)) != (is_join ? value : owner)) continue;
        const std::string name = own_name_of_thread(image.main_thread(), thread);
        const std::string who = thread == image.main_thread() ? "its main thread"
                                : name.empty()                ? fmt::format("thread {}", thread)
                                                              : fmt::format("thread {} ({})", thread, name);
        return is_join ? ThreadWait{Kind::thread_end, "for the end of " + who, thread}
                       : ThreadWait{Kind::mutex, fmt::format("for a mutex that {} holds", who), thread};
    }
    return std::nullopt;
}

/// A call with a timeout that was interrupted, as by a pause of ours, goes on under another number.
long original_number(const SystemCall& call, std::string_view function) {
    if (call.number != SYS_restart_syscall) return call.number;
    return function.contains("sleep")  ? SYS_clock_nanosleep
           : function.contains("poll") ? SYS_ppoll
                                       : SYS_futex;
}

}  // namespace

ThreadWait ThreadWait::of(const ProcessImage& image, const ThreadStack& stack, const Position& position,
                          StackCollector& collector) {
    const auto& calls = stack.backtrace.calls;
    // What the program itself has called.
    const Location entry = calls.empty()
                               ? Location()
                               : calls[std::max<std::size_t>(position.own_frame.value_or(1), 1) - 1].location;
    const auto is_in_openmp = [&] {
        return entry.binary != nullptr && is_openmp_library(entry.binary->name());
    };
    if (is_in_openmp()) return {Kind::any_thread, "for its other OpenMP threads"};
    if (!stack.asleep) return {};
    if (!stack.asleep->call) return {Kind::outside, "in the kernel, as for a page of memory or of a file"};

    const SystemCall& call = *stack.asleep->call;
    std::string_view function = collector.function_at(entry);
    function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
    if (function.starts_with("libc_")) function.remove_prefix(5);
    const long number = original_number(call, function);
    const std::string in_function = !function.empty()     ? fmt::format("in {}", function)
                                    : number == SYS_futex ? "on a lock or a condition"
                                                          : fmt::format("in system call {}", number);
    MemoryCopy memory(image);

    if (const char* name = name_of_call_on_descriptor(number)) {
        return {Kind::outside,
                fmt::format("in {}({})", name,
                            describe_descriptor(stack.thread, static_cast<int>(call.arguments[0])))};
    }
    if (is_poll(number) && call.arguments[1] == 1) {
        const auto descriptor = static_cast<int>(memory.word_at(call.arguments[0], sizeof(int)).value_or(-1));
        return {Kind::any_thread, fmt::format("in poll({})", describe_descriptor(stack.thread, descriptor))};
    }
    switch (number) {
        case SYS_openat:
            return {Kind::outside, fmt::format("in open(\"{}\")", memory.text_at(call.arguments[1]))};
        case SYS_wait4:
        case SYS_waitid: return {Kind::child, "for a child"};
        case SYS_nanosleep:
        case SYS_clock_nanosleep: {
            const bool is_absolute = number == SYS_clock_nanosleep && call.arguments[1] == TIMER_ABSTIME;
            const Address seconds =
                memory.word_at(call.arguments[number == SYS_nanosleep ? 0 : 2]).value_or(0);
            timespec now{};
            if (is_absolute) clock_gettime(static_cast<clockid_t>(call.arguments[0]), &now);
            return {seconds <= now.tv_sec + longest_nap_in_seconds ? Kind::any_thread : Kind::outside,
                    in_function};
        }
        case SYS_futex: {
            // Its word is shared, because the kernel wakes it. That of a condition or semaphore is private.
            const bool is_join = (call.arguments[1] & FUTEX_PRIVATE_FLAG) == 0 && !function.contains("mutex");
            const bool may_be_mutex = !function.contains("cond") && !function.contains("sem_");
            const auto for_thread = may_be_mutex ? wait_for_thread(image, call, is_join) : std::nullopt;
            return for_thread.value_or(ThreadWait{Kind::any_thread, in_function});
        }
        default: return {function == "pause" ? Kind::outside : Kind::any_thread, in_function};
    }
}

}  // namespace debugger_stop
