#include "debugger_stop/analysis/threads.hpp"

#include <algorithm>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {
namespace {

/// The threads that feed a multiprocessing.Queue and pass its descriptors, and a DataLoader's that pins
/// memory.
bool is_python_service(const Frame& frame) {
    return is_python(frame) && author_of(frame) == Author::framework &&
           is_one_of(frame.function, "_feed _serve _pin_memory_loop");
}

bool is_unknown_callers(const Frame& frame) { return frame.function.starts_with("(callers unknown"); }

bool is_plumbing(const Frame& frame) {
    if (is_python(frame)) return author_of(frame) == Author::framework;
    return is_run_time_library(frame.module) || is_pytorch_library(frame.module) ||
           file_name(frame.module).starts_with("libuv.so") || frame.function.starts_with('[') ||
           is_unknown_callers(frame) ||
           starts_with_one_of(frame.function,
                              "std::thread:: std::condition_variable:: execute_native_thread_routine");
}

bool only_waits(const Frame& frame) {
    const std::string_view function = frame.function;
    return is_openmp_library(frame.module) ||
           std::ranges::any_of(split("wait poll select futex sleep yield accept", " "),
                               [&](std::string_view word) { return function.contains(word); });
}

/// Empty unless the thread is idle.
std::string owner_if_idle(const StackSet& set, const StackSet::Stack& stack) {
    std::string owner;
    bool waits = false;
    bool has_unknown_callers = false;
    bool is_in_transport = false;
    for (const std::uint32_t number : stack.frames) {
        const Frame& frame = set.frames.at(number);
        if (!is_plumbing(frame) || frame.function.starts_with("MPI_")) return "";
        const std::string_view file = file_name(frame.module);
        has_unknown_callers |= is_unknown_callers(frame);
        is_in_transport |= is_transport_library(file);
        // Only what is beneath the owner's last frame tells: its loop may well have such a word in its name.
        waits = (!is_python(frame) && only_waits(frame)) ||
                (waits && starts_with_one_of(file, "libc.so libpthread"));
        if (!owner.empty() || (is_python(frame) && !is_python_service(frame))) continue;
        if (is_python_service(frame)) {
            owner = "multiprocessing";
        } else if (is_pytorch_library(file)) {
            owner = lower_case(frame.function).contains("gloo") ? "gloo" : "PyTorch";
        } else if (is_openmp_library(file)) {
            owner = "OpenMP";
        } else if (is_run_time_library(file) && !starts_with_one_of(file, "libc.so libpthread libstdc++")) {
            owner = file.starts_with("libpmix") ? "PMIx" : file.substr(0, file.find(".so"));
        }
    }
    return waits && (!has_unknown_callers || is_in_transport) ? owner : "";
}

}  // namespace

ChosenThreads choose_threads(const StackSet& all, Threads wanted) {
    ChosenThreads chosen{{all.frames}};
    std::set<std::string> owners;
    for (const StackSet::Stack& stack : all.stacks) {
        const std::string owner =
            wanted == Threads::busy && !stack.is_main_thread ? owner_if_idle(all, stack) : "";
        if (!owner.empty()) owners.insert(owner);
        if (!owner.empty() || (wanted == Threads::main && !stack.is_main_thread)) {
            chosen.left_out += stack.count;
        } else {
            chosen.stacks.stacks.push_back(stack);
        }
    }
    chosen.owners.assign(owners.begin(), owners.end());
    return chosen;
}

}  // namespace debugger_stop
