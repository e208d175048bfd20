#pragma once

#include <string>

#include "debugger_stop/inspect/unwind/stack_collector.hpp"
#include "debugger_stop/protocol/inspection.hpp"

namespace debugger_stop {

/// What lies behind a fatal signal: a stack overflow, a failed assertion or a C++ exception. Empty if nothing
/// is known.
std::string explain_fault(const Fault& fault, AddressSpace& space, ThreadStack& stack,
                          StackCollector& collector);

}  // namespace debugger_stop
