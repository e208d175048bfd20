#pragma once

#include <optional>
#include <string>

#include "debugger_stop/inspect/image/memory_copy.hpp"
#include "debugger_stop/inspect/symbols/address_space.hpp"

namespace debugger_stop {

struct CxxException {
    std::string type;
    std::string what;  ///< Empty if only running the program's code would tell.
};

/// The exception that a thread is handling, as it does in std::terminate.
std::optional<CxxException> find_cxx_exception(AddressSpace& space, MemoryCopy& memory,
                                               const Registers& registers);

}  // namespace debugger_stop
