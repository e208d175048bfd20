#include "debugger_stop/inspect/threads/thread_wait.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

#include <algorithm>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/python/variables.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/model/python.hpp"
#include "debugger_stop/os/process.hpp"
#include "debugger_stop/os/tcp_connections.hpp"

namespace debugger_stop {
namespace {

using Kind = ThreadWait::Kind;

/// Such a sleep is no part of a loop that polls.
constexpr double shortest_long_sleep_in_seconds = 60;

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

std::string describe_thread(ThreadStacks& threads, pid_t thread) {
    if (thread == threads.space().image().main_thread()) return "its main thread";
    const std::string name = threads.name_of(thread);
    return name.empty() ? fmt::format("thread {}", thread) : fmt::format("thread {} ({})", thread, name);
}

/// glibc waits for a thread's end on a word that holds its id, and for a mutex on one that holds 2, or the
/// holder's id if the mutex is robust. A mutex also has that id in a field of its own.
std::optional<ThreadWait> wait_for_thread(ThreadStacks& threads, const SystemCall& futex, bool is_join) {
    const ProcessImage& image = threads.space().image();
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
        if (static_cast<Address>(image.own_id_of(thread)) != (is_join ? value : owner)) continue;
        const std::string who = describe_thread(threads, thread);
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

/// The interpreter waits for the GIL on a condition, and for each of Python's locks on a semaphore.
ThreadWait wait_in_interpreter(ThreadStacks& threads, const ThreadStack& stack, std::string_view function) {
    if (function.contains("cond")) {
        const pid_t holder = threads.python()->gil_holder();
        if (holder == 0 || holder == stack.thread) return {Kind::any_thread, "for the GIL"};
        return {Kind::mutex, fmt::format("for the GIL, which {} holds", describe_thread(threads, holder)),
                holder};
    }
    const pid_t joined = joined_python_thread(*threads.python(), stack.python);
    for (const pid_t thread : threads.threads()) {
        if (joined != 0 && threads.space().image().own_id_of(thread) == joined)
            return {Kind::thread_end, "for the end of " + describe_thread(threads, thread), thread};
    }
    const std::vector<Frame>& frames = stack.python.frames;
    const std::size_t callee = own_python_frame(frames).value() + 1;
    return {Kind::any_thread, callee == frames.size()
                                  ? "on a Python lock"
                                  : fmt::format("on a Python lock in {}'s {}",
                                                short_file_name(frames[callee]), frames[callee].function)};
}

/// Takes a timespec.
double seconds_at(MemoryCopy& memory, Address address) {
    return static_cast<double>(memory.word_at(address).value_or(INT32_MAX)) +
           static_cast<double>(memory.word_at(address + 8).value_or(0)) / 1e9;
}

ThreadWait sleep_for(double seconds, const std::string& text) {
    return {.kind = seconds < shortest_long_sleep_in_seconds ? Kind::any_thread : Kind::outside,
            .text = text,
            .is_brief = seconds < 0.5};
}

}  // namespace

ThreadWait ThreadWait::of(ThreadStacks& threads, const ThreadStack& stack, const Position& position,
                          StackCollector& collector) {
    const ProcessImage& image = threads.space().image();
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
    if (std::ranges::any_of(stack.python.frames, awaits_data_loader_worker))
        return {Kind::data_loader, "for its DataLoader worker"};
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
            timespec now{};
            if (is_absolute) clock_gettime(static_cast<clockid_t>(call.arguments[0]), &now);
            const double until = seconds_at(memory, call.arguments[number == SYS_nanosleep ? 0 : 2]);
            return sleep_for(until - static_cast<double>(now.tv_sec) - static_cast<double>(now.tv_nsec) / 1e9,
                             in_function);
        }
        case SYS_pselect6:  // Up to 3.10, Python sleeps so.
            return call.arguments[0] == 0 ? sleep_for(seconds_at(memory, call.arguments[4]), in_function)
                                          : ThreadWait{Kind::any_thread, in_function};
        case SYS_futex: {
            if (const Binary* own = position.own_location.binary;
                position.python_place && own != nullptr && is_python_plumbing(own->name()))
                return wait_in_interpreter(threads, stack, function);
            // Its word is shared, because the kernel wakes it. That of a condition or semaphore is private.
            const bool is_join = (call.arguments[1] & FUTEX_PRIVATE_FLAG) == 0 && !function.contains("mutex");
            const bool may_be_mutex = !function.contains("cond") && !function.contains("sem_");
            const auto for_thread = may_be_mutex ? wait_for_thread(threads, call, is_join) : std::nullopt;
            return for_thread.value_or(ThreadWait{Kind::any_thread, in_function});
        }
        default: return {function == "pause" ? Kind::outside : Kind::any_thread, in_function};
    }
}

}  // namespace debugger_stop
