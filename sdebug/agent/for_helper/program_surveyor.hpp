#pragma once

#include <set>

#include "debugger_stop/inspect/address_space.hpp"
#include "debugger_stop/inspect/function_finder.hpp"
#include "debugger_stop/inspection_protocol.hpp"

namespace debugger_stop {

/// Answers SurveyProgram. Each binary's symbols are searched once, however many processes map it.
class ProgramSurveyor {
public:
    explicit ProgramSurveyor(BinaryCache& binaries) : binaries_(binaries) {}

    ProgramSurvey survey(const SurveyProgram& question);

private:
    using Mapping = AddressSpace::Mapping;

    /// The code that has been mapped since the process's last survey.
    std::vector<const Mapping*> new_code(const SurveyProgram& question, const AddressSpace& space);
    /// Returns whether the mapping has the function.
    bool add_breakpoints(ProgramSurvey& survey, AddressSpace& space, const Mapping& code,
                         const std::string& function, Breakpoint::Purpose purpose);

    BinaryCache& binaries_;
    std::map<std::string, FunctionFinder> finders_;
    std::map<pid_t, std::set<std::pair<Address, std::string>>> known_code_;
};

}  // namespace debugger_stop
