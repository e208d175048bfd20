#include "sdebug/agent/mpi/gate.hpp"

#include <algorithm>

#include "sdebug/agent/mpi/image.hpp"

namespace debugger_stop {

bool DebugGates::open(pid_t process) {
    AddressSpace space(process, binaries_);
    const auto gate = MpiImage(space).find("MPIR_debug_gate");
    if (!gate || MemoryCopy(process).word_at(gate->address, sizeof(int)) != 0) return false;

    const ThreadStack stack = capture_thread(space, process, std::bind_front(&NodeStep::pause, &step_));
    const bool is_starting = std::ranges::any_of(stack.backtrace.calls, [&](const Backtrace::Call& call) {
        return namer_.mpi_call_at(call.location).starts_with("MPI_Init");
    });
    // Opening it is harmless in any case, and the stack may not tell.
    constexpr int one = 1;
    return write_memory(process, gate->address, {reinterpret_cast<const char*>(&one), sizeof one}) &&
           is_starting;
}

}  // namespace debugger_stop
