#pragma once

#include "debugger_stop/inspect/stops/line_step.hpp"
#include "debugger_stop/inspect/variables/variable_reader.hpp"

namespace debugger_stop {

/// What has been read of the job's debug information, for values and for stops. Its files stay open, so all
/// of it lasts or goes together.
struct SourceCaches {
    BinaryCache binaries{Binary::SymbolSource::also_debug_file};
    VariableReader variables;
    LineStep::Statements statements;
};

}  // namespace debugger_stop
