#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "debugger_stop/inspect/symbols/address_space.hpp"
#include "debugger_stop/model/cores.hpp"

namespace debugger_stop {

/// What a core of the process will take on the disk, at most.
std::uint64_t size_of_core(const ProcessImage& image);

/// The program, and then its libraries.
std::vector<BuiltFile> files_needed_by(const ProcessImage& image);

/// Writes a sparse ELF core into an empty file, with the process paused, and returns for how long that was. A
/// thread whose system call a pause would disturb sleeps on, and has only the registers that /proc shows.
std::chrono::microseconds write_core(const Fd& file, AddressSpace& space, pid_t first_thread, int signal);

}  // namespace debugger_stop
