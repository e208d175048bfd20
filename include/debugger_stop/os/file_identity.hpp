#pragma once

#include <string>

#include "debugger_stop/os/fd.hpp"

namespace debugger_stop {

/// A short text that is the same on two hosts only if they have the same program or library at hand. Reads
/// one page, however large the file. Empty if the file cannot be read.
std::string file_identity(const std::string& path);
std::string file_identity(const Fd& file);

}  // namespace debugger_stop
