#pragma once

#include <map>

#include "debugger_stop/inspect/address_space.hpp"
#include "debugger_stop/inspect/function_finder.hpp"

namespace debugger_stop {

/// What all of a node's ranks are to stop at. They share what has been read of their binaries.
struct Quest {
    Quest(BinaryCache& cache, const std::string& name, std::string in_library = "")
        : library(std::move(in_library)), binaries(cache), function(name) {}

    /// If not empty, only libraries with this in their names are read, and only until the function is found.
    std::string library;
    BinaryCache& binaries;
    FunctionFinder function;
    /// The dynamic loader calls this empty function for debuggers, before and after it maps libraries.
    FunctionFinder loader_event{"_dl_debug_state"};
    bool function_was_found = false;
};

/// The breakpoints in one process, from one exec to the next.
class Breakpoints {
public:
    enum class Purpose { function, loader_event };

    /// Plants them in what the process has mapped so far.
    Breakpoints(pid_t process, Quest& quest);

    /// Catches up with libraries that have come and gone. It looks through a thread, since the main one may
    /// have ended.
    void update(pid_t thread);

    /// What was planted here, even if it has been taken out since: another thread may have hit it just
    /// before.
    std::optional<Purpose> purpose_at(Address address) const;

    /// For stepping over one.
    void lift(Address address) const;
    void put_back(Address address) const;

    void remove_all();
    /// A child that was forked has copies.
    void remove_from_copy(pid_t child) const;

private:
    struct Planted {
        Purpose purpose;
        Location location;
        std::string original;
    };

    void plant(pid_t thread, Address address, Location location, Purpose purpose);
    void restore(const Fd& memory) const;

    Quest& quest_;
    Fd memory_;
    std::map<Address, Planted> planted_;
    bool are_removed_ = false;
};

}  // namespace debugger_stop
