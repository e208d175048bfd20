#include "debugger_stop/inspect/runtimes/activity_reader.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace debugger_stop {
namespace {

constexpr std::size_t most_operations_of_a_node = 1'000'000;

/// The recorder counts every message, so there only an operation that may finish early can be misjudged,
/// or a rank that is finishing and may have freed the communicators that have its counts.
bool needs_quiet_network(const Queues& queues, std::string_view call) {
    return !queues.are_recorded || call == "MPI_Finalize" ||
           std::ranges::any_of(queues.operations, [](const Operation& operation) {
               return operation.may_finish_early && operation.awaited != Operation::Awaited::no;
           });
}

}  // namespace

void ActivityReader::read(Rank rank, AddressSpace& space, Runtime& runtime, bool is_stopped) {
    // Only its stack shows what a rank of Python's waits for in mpi4py's recv or in PyTorch's.
    const bool with_call = with_calls_ || PythonProcess::find(space);
    RankReading found = runtime.read({rank, space, collector_, result_.places, with_call, is_stopped});
    Queues& queues = found.reading.queues;
    operation_count_ += queues.operations.size() + queues.channels.size();
    if (operation_count_ > most_operations_of_a_node) {
        return add_unreadable(rank, fmt::format("its node has more than {} operations; choose fewer ranks",
                                                most_operations_of_a_node));
    }
    if (with_calls_ && !found.call.empty()) {
        if (is_stopped) {
            found.doubt = "it is stopped, so a message may have come that it has not seen";
        } else if (found.doubt.empty() && needs_quiet_network(queues, found.call) &&
                   connections_.has_data_on_its_way(space.image().main_thread())) {
            found.doubt = "something that it has sent is still on its way";
        }
    }

    queues.renumber_sets(result_.rank_sets.add(found.reading.rank_sets));
    result_.ranks.push_back({.rank = rank,
                             .queues = std::move(queues),
                             .call = std::move(found.call),
                             .place = result_.places.add(found.caller),
                             .doubt = std::move(found.doubt),
                             .mark = found.mark,
                             .is_stopped = is_stopped,
                             .serial = found.reading.serial,
                             .futile_polls = found.futile_polls,
                             .other_work = found.other_work});
}

void ActivityReader::add_unreadable(Rank rank, const std::string& reason) {
    result_.ranks.push_back({.rank = rank, .queues = Queues::unavailable(reason), .doubt = reason});
}

}  // namespace debugger_stop
