#include "debugger_stop/inspect/failures/signal_cause.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <ranges>

#include <fmt/format.h>

#include "cxx_exception.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/os/process.hpp"

namespace debugger_stop {
namespace {

bool is_writable(const ProcessImage& image, Address address) {
    const Mapping* mapping = image.mapping_at(address);
    return mapping != nullptr && mapping->is_writable;
}

/// Either the stack pointer has left the stack, or the thread has written just below it.
bool is_stack_overflow(const Fault& fault, const ProcessImage& image) {
    constexpr Address reach = 512;
    const Address top = fault.place.stack_pointer;
    const Address address = fault.address.value_or(0);
    const auto above = std::ranges::upper_bound(image.mappings(), top, {}, &Mapping::end);
    if (address == 0 || above == image.mappings().end() || is_writable(image, address)) return false;
    return address >= top - reach && address < (is_writable(image, top) ? top : above->end);
}

std::string overflow_text(const Fault& fault, const ProcessImage& image, pid_t thread) {
    if (ProcessStatus::of(thread).process == thread) {
        rlimit limit{};
        const bool has_limit =
            prlimit(thread, RLIMIT_STACK, nullptr, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
        return has_limit
                   ? fmt::format("stack overflow; the limit is {} (ulimit -s)", size_text(limit.rlim_cur))
                   : "stack overflow";
    }
    const auto stack = std::ranges::find_if(image.mappings(), [&](const Mapping& mapping) {
        return mapping.is_writable && mapping.end > fault.place.stack_pointer;
    });
    return stack == image.mappings().end() ? "stack overflow"
                                           : fmt::format("stack overflow; the limit for this thread is {}",
                                                         size_text(stack->end - stack->start));
}

/// glibc keeps what it has printed before abort() for debuggers, after its size: a failed assertion, or a
/// corrupt heap.
std::string abort_message(AddressSpace& space, MemoryCopy& memory) {
    for (const LoadedBinary& file : space.program_and(is_c_library)) {
        const auto variable = file.is_program && file.binary->is_static_program()
                                  ? file.address_of("__abort_msg")
                                  : file.exported("__abort_msg");
        if (const Address message = variable ? memory.word_at(*variable).value_or(0) : 0; message != 0)
            return std::string(trim(memory.text_at(message + sizeof(unsigned))));
    }
    return "";
}

}  // namespace

std::string explain_fault(const Fault& fault, AddressSpace& space, ThreadStack& stack,
                          StackCollector& collector) {
    if (fault.signal == SIGSEGV && is_stack_overflow(fault, space.image()))
        return overflow_text(fault, space.image(), stack.thread);
    if (fault.signal != SIGABRT) return "";
    if (std::string message = abort_message(space, stack.memory); !message.empty()) return message;

    constexpr std::size_t deepest_terminate = 32;
    const auto terminates = [&](const Backtrace::Call& call) {
        const std::string& function = collector.function_at(call.location);
        return function.contains("terminate") ||
               is_one_of(function, "__cxa_throw __cxa_rethrow __gxx_personality_v0");
    };
    if (std::ranges::none_of(stack.backtrace.calls | std::views::take(deepest_terminate), terminates))
        return "";
    const auto exception = find_cxx_exception(space, stack.memory, stack.backtrace.registers);
    if (!exception) return "";
    return fmt::format("uncaught {}{}{}", exception->type, exception->what.empty() ? "" : ": ",
                       exception->what);
}

}  // namespace debugger_stop
