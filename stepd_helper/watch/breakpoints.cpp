#include "stepd_helper/watch/breakpoints.hpp"

#include <fcntl.h>

#include <fmt/core.h>

#include "debugger_stop/file.hpp"
#include "debugger_stop/inspect/memory.hpp"
#include "debugger_stop/text.hpp"

namespace debugger_stop {
namespace {

/// Unlike process_vm_writev, this file writes to read-only code.
Fd open_memory(pid_t process) {
    return Fd(open(fmt::format("/proc/{}/mem", process).c_str(), O_RDWR | O_CLOEXEC));
}

bool overwrite(const Fd& memory, Address address, std::string_view bytes) {
    return pwrite(memory.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) == std::ssize(bytes);
}

}  // namespace

Breakpoints::Breakpoints(pid_t process, Quest& quest) : quest_(quest), memory_(open_memory(process)) {
    update(process);
}

void Breakpoints::update(pid_t thread) {
    if (are_removed_) return;
    AddressSpace space(thread, quest_.binaries);
    if (space.mappings().empty()) return;
    std::erase_if(planted_,
                  [&](const auto& entry) { return space.locate(entry.first) != entry.second.location; });

    const auto plant_in = [&](const AddressSpace::Mapping& code, FunctionFinder& finder, Purpose purpose) {
        const Location start = space.locate(code.start).value();
        bool any = false;
        for (const Address entry : finder.entries_in(*start.binary)) {
            if (entry - start.address >= code.end - code.start) continue;
            plant(thread, code.start + entry - start.address, {start.binary, entry}, purpose);
            any = true;
        }
        quest_.function_was_found |= any && purpose == Purpose::function;
        return any;
    };

    // The program's own function is the one that is meant, and then no library needs to be read.
    const auto program = read_link(fmt::format("/proc/{}/exe", thread));
    bool is_in_program = false;
    bool is_in_library = false;
    for (const AddressSpace::Mapping& mapping : space.mappings()) {
        if (mapping.is_code && mapping.path == program)
            is_in_program |= plant_in(mapping, quest_.function, Purpose::function);
    }
    for (const AddressSpace::Mapping& mapping : space.mappings()) {
        if (is_in_program || !mapping.is_code || !mapping.path.starts_with('/')) continue;
        const std::string_view name = file_name(mapping.path);
        if (name.find(quest_.library) != std::string_view::npos)
            is_in_library |= plant_in(mapping, quest_.function, Purpose::function);
        if (name.starts_with("ld-") || mapping.path == program)
            plant_in(mapping, quest_.loader_event, Purpose::loader_event);
    }
    if (!is_in_library || quest_.library.empty()) return;
    std::erase_if(planted_, [&](const auto& entry) {
        return entry.second.purpose == Purpose::loader_event &&
               overwrite(memory_, entry.first, entry.second.original);
    });
}

void Breakpoints::plant(pid_t thread, Address address, Location location, Purpose purpose) {
    if (planted_.contains(address)) return;
    std::string original = read_memory(thread, address, processor::trap_instruction.size());
    if (!original.empty() && overwrite(memory_, address, processor::trap_instruction))
        planted_[address] = {purpose, location, std::move(original)};
}

std::optional<Breakpoints::Purpose> Breakpoints::purpose_at(Address address) const {
    const auto found = planted_.find(address);
    return found != planted_.end() ? std::optional(found->second.purpose) : std::nullopt;
}

void Breakpoints::lift(Address address) const {
    if (const auto found = planted_.find(address); found != planted_.end())
        overwrite(memory_, address, found->second.original);
}

void Breakpoints::put_back(Address address) const {
    if (!are_removed_ && planted_.contains(address)) overwrite(memory_, address, processor::trap_instruction);
}

void Breakpoints::restore(const Fd& memory) const {
    for (const auto& [address, planted] : planted_) overwrite(memory, address, planted.original);
}

void Breakpoints::remove_all() {
    if (!std::exchange(are_removed_, true)) restore(memory_);
}

void Breakpoints::remove_from_copy(pid_t child) const { restore(open_memory(child)); }

}  // namespace debugger_stop
