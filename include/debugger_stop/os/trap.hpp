// Breakpoints in another process's code, and how to take out those whose owner has died.
#pragma once

#include <map>
#include <vector>

#include "debugger_stop/base/fields.hpp"
#include "debugger_stop/os/memory.hpp"

namespace debugger_stop {

/// A place for a trap instruction. It is written only while the code round it is still the same, so it never
/// damages another library or program that has since been mapped there.
struct TrapSite {
    static constexpr std::size_t context = 16;

    Address address = 0;
    std::string original;  ///< Up to `context` bytes. Empty for a breakpoint or watchpoint in hardware.
    WIRE_FIELDS(address, original)

    /// Each returns whether it changed the code.
    bool plant(const MemoryFile& memory) const;
    bool remove(const MemoryFile& memory) const;
};

/// Traps that someone is about to plant in one process.
struct TrapList {
    pid_t process = 0;
    pid_t tracer = 0;
    std::vector<TrapSite> sites;
    WIRE_FIELDS(process, tracer, sites)
};

/// Every trap that another process may have planted. A process that outlives that one removes them.
class PlantedTraps {
public:
    void add(const TrapList& trap);

    /// Never waits. It leaves alone a process that another debugger has taken since.
    void remove_from_code() const;
    /// The same, and again when the tracer has let go. Then it clears the processor's breakpoints too.
    void remove_all() const;

private:
    struct Traps {
        pid_t tracer = 0;
        std::map<Address, TrapSite> sites;
    };

    std::map<pid_t, Traps> by_process_;
};

}  // namespace debugger_stop
