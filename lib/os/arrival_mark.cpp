#include "debugger_stop/os/arrival_mark.hpp"

#include <algorithm>

#include "debugger_stop/os/process.hpp"
#include "debugger_stop/os/system_call.hpp"
#include "debugger_stop/os/vdso.hpp"

namespace debugger_stop {

void ArrivalMark::write(pid_t thread, SourceSpot spot) {
    const auto end = spare_place_in_vdso(thread);
    const auto registers = processor::read_registers(thread);
    if (!end || !registers) return;
    const ArrivalMark mark{registers->pc, *registers->values[processor::stack_pointer], spot, thread};
    MemoryFile(thread).write(*end - sizeof mark, bytes_of(mark));
}

std::optional<ArrivalMark> ArrivalMark::read(pid_t process) {
    const auto end = spare_place_in_vdso(process);
    const auto mark = end ? read_value<ArrivalMark>(process, *end - sizeof(ArrivalMark)) : std::nullopt;
    // A child that is forked has a copy of its parent's.
    if (!mark || (mark->thread != process && !std::ranges::contains(threads_of(process), mark->thread)))
        return std::nullopt;
    const auto now = BlockedThread::read(static_cast<pid_t>(mark->thread));
    return now && now->pc == mark->pc && now->stack_pointer == mark->stack_pointer ? mark : std::nullopt;
}

}  // namespace debugger_stop
