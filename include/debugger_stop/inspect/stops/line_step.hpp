#pragma once

#include <set>

#include "debugger_stop/inspect/variables/thread_scopes.hpp"
#include "debugger_stop/protocol/inspection.hpp"

namespace debugger_stop {

/// Takes one thread over one line of source. It has a trap on each other statement of the function, and one
/// where that returns, so a line that loops or calls runs at full speed.
class LineStep {
public:
    /// The traps that end a step from one place, by the file's addresses. They are the same in every process.
    using Statements =
        std::map<std::tuple<const Binary*, Address, std::uint32_t, int>, std::vector<Breakpoint>>;

    /// Starts in the innermost frame of the program's own that has lines. Throws if there is none.
    LineStep(const ThreadScopes& scopes, Statements& statements);

    /// Those that are yet to be planted.
    std::vector<Breakpoint> take_traps() { return std::exchange(traps_, {}); }

    /// Whether the step has gone on to a caller. The earlier traps would then only slow it down, and
    /// take_traps() gives all that it needs.
    bool take_has_returned() { return std::exchange(has_returned_, false); }

    /// Takes the thread at one of the traps. Gives nothing if it is to go on.
    std::optional<SourceSpot> at_trap(const Registers& registers, AddressSpace& space);

private:
    /// A place to which the thread will return.
    struct Return {
        LoadedBinary file;
        Address pc = 0;
        Address stack_pointer = 0;

        static std::optional<Return> to(const NativeFrame* frame);
    };
    struct Call : Return {
        Address address = 0;
        std::optional<SourceSpot> spot;  ///< Nothing if the address says.
        std::optional<Return> caller;
        std::map<Address, SourceSpot> ends;  ///< Of the step, once they have their traps.
    };

    /// Sets the traps of the next call outwards that has lines. Returns false if there is none.
    bool extend();
    void add_trap(const LoadedBinary& file, Address address);
    void watch_for_unwinding(AddressSpace& space);

    Statements* statements_;
    std::vector<Call> calls_;   ///< Innermost first.
    std::size_t returned_ = 0;  ///< Of those.
    std::size_t extended_ = 0;
    bool has_returned_ = false;
    std::set<Address> unwinders_;
    std::vector<Breakpoint> traps_;
};

}  // namespace debugger_stop
