#include "sdebug/agent/for_helper/failure_examiner.hpp"

#include <algorithm>
#include <csignal>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/failures/mpi_errors.hpp"
#include "debugger_stop/inspect/failures/signal_cause.hpp"
#include "debugger_stop/inspect/image/live_process.hpp"
#include "debugger_stop/inspect/python/exceptions.hpp"
#include "debugger_stop/model/libraries.hpp"

namespace debugger_stop {
namespace {

using Calls = std::vector<Backtrace::Call>;

/// Returns whether the thread is in the fault's handler, whose calls are then dropped.
bool drop_handler(Calls& calls, const Fault& fault) {
    const auto faulted = std::ranges::find_if(calls, [&](const Backtrace::Call& call) {
        return call.pc == fault.place.pc && call.stack_pointer == fault.place.stack_pointer;
    });
    if (faulted == calls.end()) return false;
    calls.erase(calls.begin(), faulted);
    return true;
}

/// Drops the innermost calls for as long as `is_dull` holds.
template <typename Test>
void drop_innermost(Calls& calls, Test is_dull) {
    calls.erase(calls.begin(), std::ranges::find_if_not(calls, [&](const Backtrace::Call& call) {
                    return call.location.binary != nullptr && is_dull(call.location);
                }));
}

void drop_exit(Calls& calls, StackCollector& collector) {
    drop_innermost(calls, [&](Location location) {
        return is_c_library(location.binary->name()) || location.binary->is_entry_point(location.address) ||
               (location.binary->is_static_program() &&
                starts_with_one_of(collector.function_at(location),
                                   "_exit _Exit exit __run_exit_handlers __libc_start"));
    });
}

Address innermost_own_pc(const Calls& calls) {
    const auto own = std::ranges::find_if(calls, [](const Backtrace::Call& call) {
        return call.location.binary != nullptr && !is_run_time_library(call.location.binary->name());
    });
    return own != calls.end() ? own->pc : 0;
}

}  // namespace

std::optional<FailedStack> FailureExaminer::examine_exception(ThreadStacks& threads,
                                                              const ExamineFailure& question) {
    auto exception = threads.python() != nullptr
                         ? find_uncaught_exception(*threads.python(), question.thread, question.registers)
                         : std::nullopt;
    if (!exception) return std::nullopt;
    FailedStack result{.cause = std::move(exception->type), .text = std::move(exception->text)};
    ThreadStack stack{.memory = MemoryCopy(threads.space().image()),
                      .python = std::move(exception->traceback)};
    for (const std::uint32_t number : outside_mpi_.frames_of(stack))
        result.frames.push_back(outside_mpi_.merger().frame(number));
    if (question.variables.locals)
        arguments_.add(result.frames, threads, stack, stack, outside_mpi_.detail(), question.variables);
    return result;
}

std::optional<FailedStack> FailureExaminer::examine(const ExamineFailure& question, bool with_variables) {
    const LiveProcess image(question.thread, [&](pid_t, const UseRegisters& use) {
        use(question.registers);  // The helper holds the thread already.
        return "";
    });
    if (image.mappings().empty() || !question.registers.values[processor::stack_pointer])
        throw Error("it has gone, or is not dumpable");
    AddressSpace space(image, binaries_);
    ThreadStacks threads(space);
    if (question.breakpoint == Breakpoint::Purpose::python_exception)
        return examine_exception(threads, question);

    std::optional<ThreadStack> captured;
    image.with_registers(question.thread, [&](const Registers& registers) {
        captured = threads.capture_stopped(question.thread, registers);
    });
    ThreadStack& stack = captured.value();
    ThreadStack whole = stack;
    Calls& calls = stack.backtrace.calls;

    FailedStack result{.is_in_handler = question.handled && drop_handler(calls, *question.handled)};
    const Fault& fault = result.is_in_handler ? *question.handled : question.fault;
    const bool is_fault = fault.signal != 0 && fault.signal != SIGKILL;
    const auto mpi = question.breakpoint
                         ? read_mpi_failure(*question.breakpoint, question.registers, whole.memory)
                     : fault.signal == 0 ? find_uninitialized_call(stack, outside_mpi_)
                                         : std::nullopt;
    std::optional<Frame> last;
    if (is_fault) {
        result.text = explain_fault(fault, space, whole, outside_mpi_);
        if (mpi) last = Frame::remark("the signal's handler ended in " + mpi->cause);
    } else if (mpi) {
        // The call itself may have left no frame, because it ends in a jump to the handler.
        std::tie(result.cause, result.text) = std::pair(mpi->cause, mpi->text);
        if (!mpi->call.empty() && !calls.empty() && calls.front().location.binary != nullptr) {
            if (question.breakpoint) last = Frame{mpi->call, "", 0, calls.front().location.binary->name()};
            if (last)
                drop_innermost(calls, [](Location at) {
                    return !at.binary->file().is_program && is_mpi_library(at.binary->name());
                });
        }
    } else if (fault.signal == 0) {
        drop_exit(calls, outside_mpi_);
        if (calls.empty()) last = Frame::remark("main has returned");
    }
    result.own_pc = innermost_own_pc(calls);

    StackCollector& collector = is_fault ? with_mpi_ : outside_mpi_;
    for (const std::uint32_t number : collector.frames_of(stack)) {
        Frame& frame = result.frames.emplace_back(collector.merger().frame(number));
        // The step may be killed before the starter has asked for names. The symbols are then all it has.
        if (frame.code && !question.with_names) frame.function = collector.function_of(number);
    }
    if (with_variables && question.variables.any())
        arguments_.add(result.frames, threads, whole, stack, collector.detail(), question.variables);
    if (last && (result.frames.empty() || !result.frames.back().function.starts_with("MPI_") || is_fault))
        result.frames.push_back(*last);
    return result;
}

}  // namespace debugger_stop
