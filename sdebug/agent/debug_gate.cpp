#include "sdebug/agent/debug_gate.hpp"

#include <algorithm>

#include "debugger_stop/inspect/runtimes/mpi_symbols.hpp"

namespace debugger_stop {

bool DebugGates::open(pid_t process, const ProcessStatus& status) {
    const std::pair kind(executable_of(process), status.library_kilobytes);
    if (without_gate_.contains(kind)) return false;

    const LiveProcess image = step_.image_of(process);
    AddressSpace space(image, binaries_);
    const MpiSymbols symbols(space);
    const auto gate = symbols.find("MPIR_debug_gate");
    if (!gate && !image.mappings().empty()) without_gate_.insert(kind);
    if (!gate || MemoryCopy(image).word_at(gate->address, sizeof(int)) != 0) return false;

    ThreadStacks threads(space);
    const ThreadStack& stack = threads.of(process);
    const bool is_starting = std::ranges::any_of(stack.backtrace.calls, [&](const Backtrace::Call& call) {
        return collector_.mpi_call_at(call.location).starts_with("MPI_Init");
    });
    if (!is_starting && stack.backtrace.is_complete && symbols.find_init())
        return false;  // It never had to wait.
    constexpr int one = 1;
    return write_memory(process, gate->address, {reinterpret_cast<const char*>(&one), sizeof one});
}

}  // namespace debugger_stop
