// The places in a file's code at which a rank may be stopped.
#pragma once

#include <string_view>
#include <vector>

#include "debugger_stop/inspect/symbols/binary.hpp"
#include "debugger_stop/inspect/symbols/source_index.hpp"
#include "debugger_stop/os/arrival_mark.hpp"

namespace debugger_stop {

struct StopPoint {
    Address address = 0;
    SourceSpot spot;
};

/// Where a function's arguments are first in the places that its DWARF says. `entry` is its first
/// instruction.
Address after_prologue(SourceIndex& source, Address entry);

/// Where the calls of that function begin that were inlined in its own unit.
std::vector<Address> inlined_copies(SourceIndex& source, Address entry);

/// Where a function is defined that has been inlined. This walks through all the DWARF.
std::optional<Frame> find_inlined_function(SourceIndex& source, std::string_view name);

/// What a file has of one line of source.
struct LineSearch {
    std::vector<StopPoint> points;  ///< Where the line begins, in each function and inlined call that has it.
    int nearest_line = 0;           ///< That has code. 0 if there is nothing of that source file.
    bool is_main_file = false;      ///< Of a unit. A header may have more code in another library.
};

/// `file` is a name, or the end of a path.
LineSearch find_line(SourceIndex& source, std::string_view file, int line);

/// The statements at which a step over a line ends, within the function that it starts in: those of other
/// lines, but none within a call that this line makes. `from` need not have its line.
std::vector<StopPoint> other_statements(SourceIndex& source, StopPoint from);

/// The function, file and line. The file's path is absolute where that is known.
Frame frame_at(Binary& binary, StopPoint point);

/// For an address at which no SourceSpot says otherwise: the innermost call that is inlined there, apart from
/// the standard library's.
SourceSpot spot_at(SourceIndex& source, Address address);

/// Whether the function is from the headers of the C or C++ library.
bool is_from_system_header(Dwarf_Die function);

}  // namespace debugger_stop
