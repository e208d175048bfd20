#pragma once

#include "debugger_stop/inspect/image/live_process.hpp"
#include "debugger_stop/inspect/variables/variable_reader.hpp"

namespace debugger_stop {

/// Checks a breakpoint's condition, which may be a million times. So it reads each process's mappings only
/// once, and again if something is not found in them.
class ConditionChecker {
public:
    ConditionChecker(BinaryCache& binaries, VariableReader& reader) : binaries_(binaries), reader_(reader) {}

    /// Throws an error that says why the condition has no value.
    bool holds(const std::string& condition, pid_t process, const Registers& registers, SourceSpot spot,
               Rank rank);

    AddressSpace& space_of(pid_t process);

    /// It has executed a program, or loaded a library.
    void forget(pid_t process) { processes_.erase(process); }

private:
    struct Known {
        Known(pid_t process, BinaryCache& binaries) : image(process), space(image, binaries) {}
        LiveProcess image;
        AddressSpace space;
    };

    BinaryCache& binaries_;
    VariableReader& reader_;
    std::map<pid_t, Known> processes_;
    std::map<std::string, TypedExpression> conditions_;
};

}  // namespace debugger_stop
