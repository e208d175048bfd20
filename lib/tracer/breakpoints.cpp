#include "debugger_stop/tracer/breakpoints.hpp"

#include <algorithm>

namespace debugger_stop {

void Breakpoints::plant(pid_t thread, const Breakpoint& breakpoint) {
    if (are_removed_) return;
    if (!memory_) memory_.emplace(thread);
    if (!breakpoint.site.plant(*memory_)) return;
    planted_.insert_or_assign(breakpoint.site.address, breakpoint);
    retired_.erase(breakpoint.site.address);
}

const Breakpoint* Breakpoints::find(Address address) const {
    const auto found = planted_.find(address);
    return found != planted_.end() ? &found->second : nullptr;
}

bool Breakpoints::has(Breakpoint::Purpose purpose) const {
    return std::ranges::any_of(planted_, [&](const auto& entry) { return entry.second.purpose == purpose; });
}

std::vector<TrapSite> Breakpoints::sites() const {
    std::vector<TrapSite> sites;
    for (const auto& [address, breakpoint] : planted_) sites.push_back(breakpoint.site);
    return sites;
}

bool Breakpoints::lift(Address address) const { return planted_.at(address).site.remove(*memory_); }

void Breakpoints::put_back(Address address) const {
    if (!are_removed_ && !retired_.contains(address)) planted_.at(address).site.plant(*memory_);
}

void Breakpoints::retire_all() {
    for (const auto& [address, breakpoint] : planted_) {
        if (retired_.insert(address).second) breakpoint.site.remove(*memory_);
    }
}

void Breakpoints::remove_all() {
    if (!std::exchange(are_removed_, true)) retire_all();
}

void Breakpoints::remove_from_copy(pid_t child) const {
    if (planted_.empty()) return;
    const MemoryFile copy(child);
    for (const auto& [address, breakpoint] : planted_) breakpoint.site.remove(copy);
}

}  // namespace debugger_stop
