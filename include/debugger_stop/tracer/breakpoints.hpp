#pragma once

#include <map>
#include <set>

#include "debugger_stop/protocol/inspection.hpp"

namespace debugger_stop {

/// Our breakpoints in one process, from one exec to the next. Destroying this takes them out.
class Breakpoints {
public:
    Breakpoints() = default;
    Breakpoints(const Breakpoints&) = delete;
    ~Breakpoints() { remove_all(); }

    /// Does nothing after remove_all().
    void plant(pid_t thread, const Breakpoint& breakpoint);

    /// What was planted here, even if it has been taken out since: another thread may have hit it just
    /// before.
    const Breakpoint* find(Address address) const;
    bool are_removed() const { return are_removed_; }
    bool has(Breakpoint::Purpose purpose) const;
    std::vector<TrapSite> sites() const;

    /// For stepping over one. lift() returns whether it was in.
    bool lift(Address address) const;
    void put_back(Address address) const;

    /// Takes them out until they are planted again.
    void retire_all();

    void remove_all();
    /// A child that was forked has copies.
    void remove_from_copy(pid_t child) const;

private:
    std::optional<MemoryFile> memory_;
    std::map<Address, Breakpoint> planted_;
    std::set<Address> retired_;
    bool are_removed_ = false;
};

}  // namespace debugger_stop
