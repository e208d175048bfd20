#pragma once

#include "debugger_stop/inspect/runtimes/recording_copy.hpp"
#include "debugger_stop/inspect/runtimes/runtime.hpp"

namespace debugger_stop {

/// The recorder's tables in the model's form. The operations of the calls with these numbers are awaited.
/// Throws if the tables do not fit together.
QueueReading queues_in(const RecordingCopy& copy, const std::vector<std::size_t>& calls,
                       const RankToRead& rank);

/// Of a recorded function.
std::string function_name_at(recording::Pointer name, const ProcessImage& image);

}  // namespace debugger_stop
