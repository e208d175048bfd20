#include "debugger_stop/inspect/unwind/capture.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "debugger_stop/os/file.hpp"
#include "debugger_stop/os/injected_call.hpp"
#include "debugger_stop/os/interrupted_call.hpp"
#include "debugger_stop/os/process.hpp"
#include "frame_pointer.hpp"

namespace debugger_stop {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* is_corrupt = "the stack is corrupt, or lacks unwind information";
constexpr Address usual_stack_size = 128 << 10;
constexpr Address largest_stack_size = 64 << 20;

void copy_stack(const AddressSpace& space, Address top, Address most, MemoryCopy& memory) {
    const auto* stack = space.mapping_at(top);
    if (stack == nullptr) return;
    const Address start = std::max(top - processor::red_zone, stack->start);
    memory.fetch(start, std::min(stack->end - start, most));
}

/// A thread whose call we are finishing counts as being where it made that call.
Registers programs_registers(pid_t thread, const Registers& registers) {
    const auto injected = InjectedCall::progress_of(thread, registers);
    return injected ? injected->registers : registers;
}

void read_in_place(AddressSpace& space, ThreadStack& stack, const Registers& registers) {
    stack.memory = MemoryCopy(space.process());
    copy_stack(space, *registers.values[processor::stack_pointer], usual_stack_size, stack.memory);
    stack.backtrace = unwind(registers, space, stack.memory);
}

/// /proc gives a sleeping thread's stack pointer and program counter, which is enough for most optimised
/// code. Returns whether `stack` is now as good as it can be without harming the thread.
bool read_asleep(AddressSpace& space, ThreadStack& stack) {
    const std::string schedule = fmt::format("/proc/{}/schedstat", stack.thread);
    // One that wakes meanwhile is tried again, which is quicker: the unwind rules are known by then.
    for (int attempt = 0; attempt < 3; ++attempt) {
        const auto times_run = read_file(schedule);
        const auto blocked = BlockedThread::read(stack.thread);
        if (!blocked) break;
        const Registers registers = programs_registers(stack.thread, blocked->registers());
        read_in_place(space, stack, registers);

        const char state = stack.backtrace.is_complete ? '-' : ProcessStatus::of(stack.thread).state;
        const bool must_sleep_on =
            state == 'S' && blocked->call && !restarts_exactly(stack.thread, *blocked->call);
        if (must_sleep_on) {
            if (auto trace = unwind_without_frame_pointer(registers, space, stack.memory))
                stack.backtrace = std::move(*trace);
        }
        if (times_run ? read_file(schedule) != times_run : BlockedThread::read(stack.thread) != blocked)
            continue;
        if (stack.backtrace.is_complete) return true;
        if (state == 'D') stack.obstacle = in_deep_sleep;
        if (must_sleep_on) stack.obstacle = "a pause would disturb its system call";
        return !stack.obstacle.empty();
    }
    stack.backtrace = {};
    return false;
}

/// Unwinding may have to read files, so it is done after the pause. If it then needs more of a stack than was
/// copied, or another stack, there is another pause.
std::string read_paused(AddressSpace& space, ThreadStack& stack, const Pause& pause) {
    std::vector<Address> missed;
    do {
        MemoryCopy memory(space.process());
        std::optional<Registers> registers;
        const auto start = Clock::now();
        std::string obstacle = pause(stack.thread, [&](const Registers& now) {
            registers = programs_registers(stack.thread, now);
            const Address top = *registers->values[processor::stack_pointer];
            copy_stack(space, top, missed.empty() ? usual_stack_size : largest_stack_size, memory);
            for (const Address address : missed) {
                if (address < top || space.mapping_at(address) != space.mapping_at(top))
                    copy_stack(space, address, largest_stack_size, memory);
            }
        });
        if (!registers) return obstacle.empty() ? "it has exited" : obstacle;
        stack.pause += std::chrono::ceil<std::chrono::microseconds>(Clock::now() - start);

        memory.seal();
        stack.backtrace = unwind(*registers, space, memory);
        stack.memory = std::move(memory);
        const auto miss = stack.memory.first_miss();
        if (!miss || space.mapping_at(*miss) == nullptr) break;
        missed.push_back(*miss);
    } while (missed.size() < 3);
    return stack.backtrace.is_complete ? "" : is_corrupt;
}

}  // namespace

std::vector<std::pair<Member, pid_t>> processes_of(Rank rank, pid_t process, bool with_shells) {
    std::vector<std::pair<Member, pid_t>> family{{{rank}, process}};
    std::uint32_t worker = 0;
    for (const pid_t pid : descendants_of(process)) family.push_back({{rank, worker++}, pid});
    const auto only_waits = [](const auto& entry) {
        return is_wrapper(executable_of(entry.second)) && !children_of(entry.second).empty();
    };
    if (!with_shells && family.size() > 1) std::erase_if(family, only_waits);
    return family;
}

ThreadStack capture_thread(AddressSpace& space, pid_t thread, const Pause& pause) {
    ThreadStack stack{.thread = thread, .memory = MemoryCopy(space.process())};
    if (!read_asleep(space, stack)) stack.obstacle = read_paused(space, stack, pause);
    return stack;
}

ThreadStack capture_stopped_thread(AddressSpace& space, pid_t thread, const Registers& registers) {
    ThreadStack stack{.thread = thread, .memory = MemoryCopy(space.process())};
    read_in_place(space, stack, programs_registers(thread, registers));
    if (!stack.backtrace.is_complete) stack.obstacle = is_corrupt;
    return stack;
}

}  // namespace debugger_stop
