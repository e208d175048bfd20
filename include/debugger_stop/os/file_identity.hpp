#pragma once

#include <string>
#include <string_view>

#include "debugger_stop/os/fd.hpp"

namespace debugger_stop {

/// A short text that is the same on two hosts only if they have the same program or library at hand. Reads
/// one page, however large the file. Empty if the file cannot be read.
std::string file_identity(const std::string& path);
std::string file_identity(const Fd& file);

/// Linkers put the build id, a hash of the whole file, in its first page. In hexadecimal; empty if there is
/// none.
std::string build_id_in(std::string_view first_page);

/// What tells one build of a file from another, in every release: its build id, or else its size and time.
/// Empty if the file cannot be read.
std::string build_of(const std::string& path);

}  // namespace debugger_stop
