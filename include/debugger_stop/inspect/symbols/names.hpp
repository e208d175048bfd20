#pragma once

#include <string>
#include <string_view>

#include "debugger_stop/model/libraries.hpp"

namespace debugger_stop {

inline constexpr std::size_t longest_source_name = 4096;

/// A symbol as its author wrote it: "solver::step", with no parameters, version or compiler's suffix.
/// A name that would pass `limit` is cut there, and the rest is never expanded: nested templates double it at
/// each level.
std::string source_name(std::string_view symbol, std::size_t limit = longest_source_name);

/// "MPI_Recv" for any name by which that is called, from C or Fortran. Empty for any other function.
std::string mpi_call_name(std::string_view function);

/// Whether this only gets a program or thread under way.
bool is_start_up_function(std::string_view function);

}  // namespace debugger_stop
