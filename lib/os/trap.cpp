#include "debugger_stop/os/trap.hpp"

#include <algorithm>

#include "debugger_stop/os/pause.hpp"
#include "debugger_stop/os/process.hpp"
#include "debugger_stop/os/wait_until.hpp"

namespace debugger_stop {
namespace {

/// Whether two pieces of code are the same but for traps, which either may have.
bool is_same_code(std::string_view one, std::string_view other) {
    const std::string_view trap = processor::trap_instruction;
    if (one.size() != other.size() || one.size() < trap.size()) return false;
    for (std::size_t at = 0; at < one.size(); at += trap.size()) {
        const std::string_view ours = one.substr(at, trap.size());
        const std::string_view theirs = other.substr(at, trap.size());
        if (ours != theirs && ours != trap && theirs != trap) return false;
    }
    return true;
}

}  // namespace

bool TrapSite::plant(const MemoryFile& memory) const {
    const std::string code = memory.read(address, original.size());
    return is_same_code(code, original) && !code.starts_with(processor::trap_instruction) &&
           memory.write(address, processor::trap_instruction);
}

bool TrapSite::remove(const MemoryFile& memory) const {
    const std::string code = memory.read(address, original.size());
    return is_same_code(code, original) && code.starts_with(processor::trap_instruction) &&
           memory.write(address, std::string_view(original).substr(0, processor::trap_instruction.size()));
}

void PlantedTraps::add(const TrapList& trap) {
    if (!by_process_.contains(trap.process))
        std::erase_if(by_process_, [](const auto& entry) { return kill(entry.first, 0) != 0; });
    Traps& traps = by_process_[trap.process];
    traps.tracer = trap.tracer;
    for (const TrapSite& site : trap.sites) traps.sites.insert_or_assign(site.address, site);
}

void PlantedTraps::remove_from_code() const {
    for (const auto& [process, traps] : by_process_) {
        const pid_t thread = living_thread_of(process);
        if (const pid_t tracer = ProcessStatus::of(thread).tracer; tracer != 0 && tracer != traps.tracer)
            continue;
        const MemoryFile memory(thread);
        for (const auto& [address, site] : traps.sites) site.remove(memory);
    }
}

void PlantedTraps::remove_all() const {
    using namespace std::chrono_literals;
    remove_from_code();
    const auto is_still_traced = [](const auto& entry) {
        return ProcessStatus::of(living_thread_of(entry.first)).tracer == entry.second.tracer;
    };
    wait_until(2s, [&] { return std::ranges::none_of(by_process_, is_still_traced); });
    remove_from_code();  // A tracer puts a breakpoint back when it has stepped over it.

    for (const auto& [process, traps] : by_process_) {
        if (std::ranges::none_of(traps.sites,
                                 [](const auto& entry) { return entry.second.original.empty(); }))
            continue;
        for (const pid_t thread : threads_of(process))
            pause_by_attaching(thread,
                               [thread](const Registers&) { processor::clear_debug_registers(thread); });
    }
}

}  // namespace debugger_stop
