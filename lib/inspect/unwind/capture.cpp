#include "debugger_stop/inspect/unwind/capture.hpp"

#include <algorithm>
#include <ranges>

#include "debugger_stop/inspect/python/exceptions.hpp"
#include "debugger_stop/inspect/python/variables.hpp"
#include "debugger_stop/os/process.hpp"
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

void read_python(ThreadStacks& threads, ThreadStack& stack) {
    if (threads.python() == nullptr) return;
    stack.python = threads.python()->stack_of(stack.thread);
    stack.python.has_interpreter = true;
    if (stack.thread == threads.space().image().main_thread())
        note_exception(*threads.python(), stack.python);
}

/// Up to 3.10 a Python frame does not tell which native frame runs it, but each has one of its own.
void pair_python_frames(ThreadStacks& threads, ThreadStack& stack) {
    std::vector<PythonStack::Scope>& scopes = stack.python.scopes;
    if (scopes.empty() || scopes.front().native_frame != 0) return;
    std::vector<Address> evaluations;
    Address innermost = 0;
    for (const Backtrace::Call& call : std::views::reverse(stack.backtrace.calls)) {
        if (threads.python()->evaluates_one_frame(call.location)) evaluations.push_back(call.stack_pointer);
        if (call.location.binary == threads.python()->binary()) innermost = call.stack_pointer;
    }
    const std::size_t unknown =
        stack.backtrace.is_complete ? 0 : scopes.size() - std::min(scopes.size(), evaluations.size());
    for (std::size_t frame = 0; frame < scopes.size(); ++frame) {
        scopes[frame].native_frame = frame < unknown                        ? UINT64_MAX
                                     : frame - unknown < evaluations.size() ? evaluations[frame - unknown]
                                                                            : innermost;
    }
}

void read_in_place(ThreadStacks& threads, ThreadStack& stack, const Registers& registers) {
    AddressSpace& space = threads.space();
    read_python(threads, stack);
    stack.memory = MemoryCopy(space.image());
    copy_stack(space, *registers.values[processor::stack_pointer], usual_stack_size, stack.memory);
    stack.backtrace = unwind(registers, space, stack.memory);
}

/// /proc gives a sleeping thread's stack pointer and program counter, which is enough for most optimised
/// code. Returns whether `stack` is now as good as it can be without harming the thread.
bool read_asleep(ThreadStacks& threads, ThreadStack& stack) {
    AddressSpace& space = threads.space();
    const ProcessImage& image = space.image();
    // One that wakes meanwhile is tried again, which is quicker: the unwind rules are known by then.
    for (int attempt = 0; attempt < 3; ++attempt) {
        const auto asleep = image.find_asleep(stack.thread);
        if (!asleep) break;
        stack.asleep = asleep->blocked;
        read_in_place(threads, stack, asleep->registers);
        const PauseHazard hazard =
            stack.backtrace.is_complete ? PauseHazard::none : image.pause_hazard(stack.thread);
        if (hazard == PauseHazard::call_would_be_cut) {
            if (auto trace = unwind_without_frame_pointer(asleep->registers, space, stack.memory))
                stack.backtrace = std::move(*trace);
        }
        if (!image.has_slept_since(stack.thread, *asleep)) continue;
        stack.times_run = asleep->times_run;

        if (stack.backtrace.is_complete) return true;
        if (hazard == PauseHazard::uninterruptible_sleep) stack.obstacle = in_deep_sleep;
        if (hazard == PauseHazard::call_would_be_cut)
            stack.obstacle = "a pause would disturb its system call";
        return hazard != PauseHazard::none;
    }
    stack.backtrace = {};
    stack.python = {};
    return false;
}

/// Unwinding may have to read files, so it is done after the pause. If it then needs more of a stack than was
/// copied, or another stack, there is another pause.
std::string read_paused(ThreadStacks& threads, ThreadStack& stack) {
    AddressSpace& space = threads.space();
    const bool has_python = threads.python() != nullptr && threads.python()->obstacle().empty();
    std::vector<Address> missed;
    for (int pauses = 0; pauses < 3; ++pauses) {
        MemoryCopy memory(space.image());
        std::optional<Registers> registers;
        const auto start = Clock::now();
        std::string obstacle = space.image().with_registers(stack.thread, [&](const Registers& now) {
            registers = now;
            read_python(threads, stack);
            const Address top = *registers->values[processor::stack_pointer];
            copy_stack(space, top, missed.empty() ? usual_stack_size : largest_stack_size, memory);
            for (const Address address : missed) {
                if (address < top || space.image().mapping_at(address) != space.image().mapping_at(top))
                    copy_stack(space, address, largest_stack_size, memory);
            }
        });
        if (!registers) return obstacle.empty() ? has_exited_reason : obstacle;
        stack.pause += std::chrono::ceil<std::chrono::microseconds>(Clock::now() - start);

        memory.seal();
        stack.backtrace = unwind(*registers, space, memory);
        stack.memory = std::move(memory);
        const auto miss = stack.memory.first_miss();
        const bool needs_more = miss && space.image().mapping_at(*miss) != nullptr;
        const bool is_torn = has_python && !stack.python.obstacle.empty();
        if (!needs_more && !is_torn) break;
        if (needs_more) missed.push_back(*miss);
    }
    return stack.backtrace.is_complete ? "" : is_corrupt;
}

ThreadStack capture_thread(ThreadStacks& threads, pid_t thread) {
    AddressSpace& space = threads.space();
    ThreadStack stack{.thread = thread, .memory = MemoryCopy(space.image())};
    if (read_asleep(threads, stack)) return stack;
    stack.obstacle = read_paused(threads, stack);
    // Without its other registers, /proc still tells where a thread is that a debugger holds.
    if (stack.obstacle == has_another_tracer && stack.asleep) {
        Registers registers = stack.asleep->registers();
        // On x86-64 it is one byte past a breakpoint until the debugger has heard of that.
        if (const auto at = space.locate(registers.pc);
            at && at->binary != nullptr && at->binary->rule_at(at->address) == nullptr)
            --registers.pc;
        read_in_place(threads, stack, registers);
        if (stack.backtrace.is_complete) stack.obstacle.clear();
        if (auto trace = unwind_without_frame_pointer(registers, space, stack.memory))
            std::tie(stack.backtrace, stack.obstacle) = std::pair(std::move(*trace), "");
    }
    return stack;
}

}  // namespace

const PythonProcess* ThreadStacks::python() {
    if (!python_) python_.emplace(PythonProcess::find(space_));
    return *python_ ? &**python_ : nullptr;
}

std::optional<ThreadStack> ThreadStacks::capture_sleeping(pid_t thread) {
    ThreadStack stack{.thread = thread, .memory = MemoryCopy(space_.image())};
    if (!read_asleep(*this, stack)) return std::nullopt;
    pair_python_frames(*this, stack);
    return stack;
}

ThreadStack ThreadStacks::capture_stopped(pid_t thread, const Registers& registers) {
    ThreadStack stack{.thread = thread, .memory = MemoryCopy(space_.image())};
    read_in_place(*this, stack, registers);
    pair_python_frames(*this, stack);
    if (!stack.backtrace.is_complete) stack.obstacle = is_corrupt;
    return stack;
}

std::string ThreadStacks::while_still(pid_t thread, const std::function<void(ThreadStack&)>& use) {
    const ProcessImage& image = space_.image();
    std::optional<ThreadStack> stack =
        image.pause_hazard(thread) != PauseHazard::none ? capture_sleeping(thread) : std::nullopt;
    if (!stack) {
        python();  // This reads files.
        std::exception_ptr failure;
        const auto start = Clock::now();
        std::string obstacle = image.with_registers(thread, [&](const Registers& registers) {
            try {
                use(stack.emplace(capture_stopped(thread, registers)));
            } catch (...) {  // The thread must be let go first.
                failure = std::current_exception();
            }
        });
        if (failure) std::rethrow_exception(failure);
        if (const auto seen = captured_.find(thread); seen != captured_.end() && stack)
            seen->second.pause += std::chrono::ceil<std::chrono::microseconds>(Clock::now() - start);
        if (obstacle != has_another_tracer || of(thread).backtrace.calls.empty()) return obstacle;
        stack = of(thread);
    }
    use(*stack);
    return "";
}

const ThreadStack& ThreadStacks::of(pid_t thread) {
    if (const auto known = captured_.find(thread); known != captured_.end()) return known->second;
    ThreadStack& stack = captured_.emplace(thread, capture_thread(*this, thread)).first->second;
    pair_python_frames(*this, stack);
    return stack;
}

std::string ThreadStacks::name_of(pid_t thread) {
    const std::string name = python() != nullptr ? python_thread_name(*python(), of(thread).python) : "";
    return !name.empty() ? name : space_.image().name_of(thread);
}

}  // namespace debugger_stop
