#pragma once

#include <set>

#include "debugger_stop/inspect/failures/mpi_errors.hpp"
#include "debugger_stop/inspect/stops/stop_finder.hpp"
#include "debugger_stop/inspect/symbols/address_space.hpp"
#include "debugger_stop/inspect/symbols/function_finder.hpp"
#include "debugger_stop/protocol/inspection.hpp"

namespace debugger_stop {

/// Answers ScanProgram. Each binary's symbols are searched once, however many processes map it.
class ProgramScanner {
public:
    explicit ProgramScanner(BinaryCache& binaries) : binaries_(binaries) {}

    /// Without `with_dwarf` no line is found.
    ProgramScan scan(const ScanProgram& question, bool with_dwarf = true);

    StopFinder& finder_for(const BreakpointSpec& spec) {
        return stop_finders_.try_emplace(spec.location(), spec).first->second;
    }

private:
    /// The code that has been mapped since the process's last scan.
    std::vector<const Mapping*> new_code(const ScanProgram& question, const AddressSpace& space);
    /// Returns whether the mapping has the function.
    bool add_breakpoints(ProgramScan& scan, AddressSpace& space, const Mapping& code,
                         const std::string& function, Breakpoint::Purpose purpose);

    bool add_stops(ProgramScan& scan, AddressSpace& space, const Mapping& code, const BreakpointSpec& spec,
                   bool with_dwarf);
    bool add_fatal_entries(ProgramScan& scan, AddressSpace& space, const Mapping& code);
    void add_excepthook(ProgramScan& scan, AddressSpace& space, const Mapping& code);

    BinaryCache& binaries_;
    std::map<std::string, FunctionFinder> finders_;
    std::map<std::string, StopFinder> stop_finders_;
    std::map<const Binary*, std::vector<FatalEntry>> fatal_entries_;
    std::map<const Binary*, std::optional<Address>> excepthooks_;
    std::map<pid_t, std::set<std::pair<Address, std::string>>> known_code_;
};

}  // namespace debugger_stop
