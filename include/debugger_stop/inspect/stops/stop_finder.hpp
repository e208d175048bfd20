#pragma once

#include "debugger_stop/inspect/symbols/address_space.hpp"
#include "debugger_stop/inspect/symbols/function_finder.hpp"
#include "debugger_stop/inspect/symbols/statements.hpp"
#include "debugger_stop/model/breakpoint_spec.hpp"

namespace debugger_stop {

/// Looks one function or line up in many binaries, in each only once.
class StopFinder {
public:
    explicit StopFinder(BreakpointSpec spec) : spec_(std::move(spec)), functions_(spec_.name) {}

    /// Without `with_dwarf`, a function's stop is at its first instruction.
    const LineSearch& in(Binary& binary, bool with_dwarf = true);

    /// "heat.c:5 has no code; the nearest line that has is 9"
    std::string no_code_remark(const LineSearch& search) const;

    /// For a process in which nothing has been found. It names what is nearest.
    std::string why_not_found(AddressSpace& space);

private:
    BreakpointSpec spec_;
    FunctionFinder functions_;
    std::map<const Binary*, LineSearch> found_;
    std::map<std::string, std::string> reasons_;  ///< By program.
};

}  // namespace debugger_stop
