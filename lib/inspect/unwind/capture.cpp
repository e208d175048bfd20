#include "debugger_stop/inspect/unwind/capture.hpp"

#include <algorithm>

#include "frame_pointer.hpp"

namespace debugger_stop {
namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* is_corrupt = "the stack is corrupt, or lacks unwind information";
constexpr Address usual_stack_size = 128 << 10;
constexpr Address largest_stack_size = 64 << 20;

void copy_stack(const AddressSpace& space, Address top, Address most, MemoryCopy& memory) {
    const auto* stack = space.image().mapping_at(top);
    if (stack == nullptr) return;
    const Address start = std::max(top - processor::red_zone, stack->start);
    memory.fetch(start, std::min(stack->end - start, most));
}

void read_in_place(AddressSpace& space, ThreadStack& stack, const Registers& registers) {
    stack.memory = MemoryCopy(space.image());
    copy_stack(space, *registers.values[processor::stack_pointer], usual_stack_size, stack.memory);
    stack.backtrace = unwind(registers, space, stack.memory);
}

/// /proc gives a sleeping thread's stack pointer and program counter, which is enough for most optimised
/// code. Returns whether `stack` is now as good as it can be without harming the thread.
bool read_asleep(AddressSpace& space, ThreadStack& stack) {
    const ProcessImage& image = space.image();
    // One that wakes meanwhile is tried again, which is quicker: the unwind rules are known by then.
    for (int attempt = 0; attempt < 3; ++attempt) {
        const auto asleep = image.find_asleep(stack.thread);
        if (!asleep) break;
        stack.asleep = asleep->blocked;
        read_in_place(space, stack, asleep->registers);
        const PauseHazard hazard =
            stack.backtrace.is_complete ? PauseHazard::none : image.pause_hazard(stack.thread);
        if (hazard == PauseHazard::call_would_be_cut) {
            if (auto trace = unwind_without_frame_pointer(asleep->registers, space, stack.memory))
                stack.backtrace = std::move(*trace);
        }
        if (!image.has_slept_since(stack.thread, *asleep)) continue;

        if (stack.backtrace.is_complete) return true;
        if (hazard == PauseHazard::uninterruptible_sleep) stack.obstacle = in_deep_sleep;
        if (hazard == PauseHazard::call_would_be_cut)
            stack.obstacle = "a pause would disturb its system call";
        return hazard != PauseHazard::none;
    }
    stack.backtrace = {};
    return false;
}

/// Unwinding may have to read files, so it is done after the pause. If it then needs more of a stack than was
/// copied, or another stack, there is another pause.
std::string read_paused(AddressSpace& space, ThreadStack& stack) {
    std::vector<Address> missed;
    do {
        MemoryCopy memory(space.image());
        std::optional<Registers> registers;
        const auto start = Clock::now();
        std::string obstacle = space.image().with_registers(stack.thread, [&](const Registers& now) {
            registers = now;
            const Address top = *registers->values[processor::stack_pointer];
            copy_stack(space, top, missed.empty() ? usual_stack_size : largest_stack_size, memory);
            for (const Address address : missed) {
                if (address < top || space.image().mapping_at(address) != space.image().mapping_at(top))
                    copy_stack(space, address, largest_stack_size, memory);
            }
        });
        if (!registers) return obstacle.empty() ? "it has exited" : obstacle;
        stack.pause += std::chrono::ceil<std::chrono::microseconds>(Clock::now() - start);

        memory.seal();
        stack.backtrace = unwind(*registers, space, memory);
        stack.memory = std::move(memory);
        const auto miss = stack.memory.first_miss();
        if (!miss || space.image().mapping_at(*miss) == nullptr) break;
        missed.push_back(*miss);
    } while (missed.size() < 3);
    return stack.backtrace.is_complete ? "" : is_corrupt;
}

}  // namespace

ThreadStack capture_thread(AddressSpace& space, pid_t thread) {
    ThreadStack stack{.thread = thread, .memory = MemoryCopy(space.image())};
    if (read_asleep(space, stack)) return stack;
    stack.obstacle = read_paused(space, stack);
    // Without its other registers, /proc still tells where a thread is that a debugger holds.
    if (stack.obstacle == has_another_tracer && stack.asleep) {
        Registers registers = stack.asleep->registers();
        // On x86-64 it is one byte past a breakpoint until the debugger has heard of that.
        if (const auto at = space.locate(registers.pc);
            at && at->binary != nullptr && at->binary->rule_at(at->address) == nullptr)
            --registers.pc;
        read_in_place(space, stack, registers);
        if (stack.backtrace.is_complete) stack.obstacle.clear();
        if (auto trace = unwind_without_frame_pointer(registers, space, stack.memory))
            std::tie(stack.backtrace, stack.obstacle) = std::pair(std::move(*trace), "");
    }
    return stack;
}

std::optional<ThreadStack> capture_sleeping_thread(AddressSpace& space, pid_t thread) {
    ThreadStack stack{.thread = thread, .memory = MemoryCopy(space.image())};
    return read_asleep(space, stack) ? std::optional(std::move(stack)) : std::nullopt;
}

ThreadStack capture_stopped_thread(AddressSpace& space, pid_t thread, const Registers& registers) {
    ThreadStack stack{.thread = thread, .memory = MemoryCopy(space.image())};
    read_in_place(space, stack, registers);
    if (!stack.backtrace.is_complete) stack.obstacle = is_corrupt;
    return stack;
}

const ThreadStack& ThreadStacks::of(pid_t thread) {
    const auto known = captured_.find(thread);
    return known != captured_.end() ? known->second
                                    : captured_.emplace(thread, capture_thread(space_, thread)).first->second;
}

}  // namespace debugger_stop
