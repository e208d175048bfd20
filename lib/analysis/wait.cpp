#include "debugger_stop/analysis/wait.hpp"

#include <algorithm>
#include <set>
#include <span>
#include <unordered_map>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/libraries.hpp"

namespace debugger_stop {
namespace {

/// What a call can be waiting for.
enum class CallKind { receive, send, exchange, probe, collective, all_requests, any_request, poll, other };

CallKind kind_of_call(std::string_view call) {
    static const auto kinds = [] {
        std::unordered_map<std::string_view, CallKind> table;
        const auto add = [&](CallKind kind, std::string_view names) {
            for (const std::string_view name : split(names, " ")) table[name] = kind;
        };
        add(CallKind::receive, "Recv Mrecv");
        add(CallKind::send, "Send Ssend Rsend Bsend");
        add(CallKind::exchange, "Sendrecv Sendrecv_replace");
        add(CallKind::probe, "Probe Mprobe");
        add(CallKind::collective,
            "Barrier Bcast Gather Gatherv Scatter Scatterv Allgather Allgatherv Alltoall Alltoallv Alltoallw "
            "Reduce Allreduce Reduce_scatter Reduce_scatter_block Scan Exscan "
            "Neighbor_allgather Neighbor_allgatherv Neighbor_alltoall Neighbor_alltoallv Neighbor_alltoallw "
            "Comm_dup Comm_split Comm_split_type Comm_create Cart_create Cart_sub Intercomm_merge");
        add(CallKind::all_requests, "Wait Waitall");
        add(CallKind::any_request, "Waitany Waitsome");

        return table;
    }();
    if (is_polling_call(call)) return CallKind::poll;
    const auto found = kinds.find(call.substr(call.find('_') + 1));
    return found != kinds.end() ? found->second : CallKind::other;
}

bool may_await(CallKind call, const Operation& operation) {
    using Kind = Operation::Kind;
    if (operation.queue == Queue::unexpected) return false;
    if (call == CallKind::poll) return true;
    if (operation.awaited == Operation::Awaited::no) return false;
    switch (call) {
        case CallKind::receive: return operation.kind == Kind::message && operation.queue == Queue::receive;
        case CallKind::send: return operation.kind == Kind::message && operation.queue == Queue::send;
        case CallKind::exchange: return operation.kind == Kind::message;
        case CallKind::probe: return operation.kind == Kind::probe;
        case CallKind::collective: return operation.kind == Kind::part_of_collective;
        case CallKind::other: return operation.awaited == Operation::Awaited::yes;
        default: return true;
    }
}

/// A blocking receive is the last that the program posted on its communicator, unless other threads post too.
bool is_older_receive(const Queues& queues, const Operation& operation) {
    const auto later = std::span(queues.operations).subspan(&operation - queues.operations.data() + 1);
    const auto next = std::ranges::find(later, Operation::Kind::message, &Operation::kind);
    return operation.awaited != Operation::Awaited::yes && next != later.end() &&
           next->queue == Queue::receive && next->communicator == operation.communicator;
}

/// MPI passes a collective's messages on from within any call, so a blocked rank may still release others.
bool has_collective_in_background(const Wait& wait) {
    std::set<std::pair<std::uint32_t, std::int32_t>> awaited;
    for (const Operation* operation : wait.operations) {
        if (operation->kind == Operation::Kind::part_of_collective)
            awaited.emplace(operation->communicator, operation->tag);
    }
    return std::ranges::any_of(wait.activity->queues.operations, [&](const Operation& operation) {
        return operation.kind == Operation::Kind::part_of_collective &&
               !awaited.contains({operation.communicator, operation.tag});
    });
}

/// If some operations are known to be awaited, those that merely may be are stale. Only the messages of a
/// non-blocking collective are never known.
Wait::Need narrow(std::vector<const Operation*>& operations, CallKind call) {
    const auto is_unsure = [](const Operation* operation) {
        return operation->awaited != Operation::Awaited::yes;
    };
    if (call == CallKind::other || std::ranges::all_of(operations, is_unsure)) return Wait::Need::some;
    const bool needs_any = call == CallKind::any_request;
    std::erase_if(operations, [&](const Operation* operation) {
        return is_unsure(operation) && !(needs_any && operation->kind == Operation::Kind::part_of_collective);
    });
    return needs_any ? Wait::Need::any : Wait::Need::all;
}

/// The recorder knows what a call has been given, but not which of that MPI has completed meanwhile. So where
/// some of it cannot be complete, only that counts.
Wait::Need narrow_recorded(std::vector<const Operation*>& operations, std::string_view call) {
    const auto is_of_one_thread = [](const Operation* operation) {
        return operation->awaited == Operation::Awaited::yes;
    };
    const auto may_be_complete = [](const Operation* operation) {
        return !operation->is_mismatched && (operation->is_matched || operation->may_finish_early);
    };
    if (!std::ranges::all_of(operations, is_of_one_thread)) return Wait::Need::some;
    if (call.ends_with("any") || call.ends_with("some")) return Wait::Need::any;
    if (std::ranges::all_of(operations, may_be_complete))
        return operations.size() == 1 ? Wait::Need::all : Wait::Need::some;
    std::erase_if(operations, may_be_complete);
    return Wait::Need::all;
}

}  // namespace

std::optional<Wait> Wait::of(const RankActivity& activity) {
    if (activity.call.empty() && activity.doubt.empty()) return std::nullopt;
    Wait wait{.activity = &activity, .doubt = activity.doubt};
    if (activity.call == "MPI_Finalize") wait.need = Need::everyone;
    if (activity.call.empty() || wait.need == Need::everyone) return wait;

    const CallKind call = kind_of_call(activity.call);
    const bool is_recorded = activity.queues.are_recorded;
    for (const Operation& operation : activity.queues.operations) {
        if (is_recorded ? operation.awaited != Operation::Awaited::no
                        : may_await(call, operation) &&
                              !(activity.call == "MPI_Recv" && is_older_receive(activity.queues, operation)))
            wait.operations.push_back(&operation);
    }
    wait.need = is_recorded ? narrow_recorded(wait.operations, activity.call) : narrow(wait.operations, call);

    const auto is_known = [&](const Operation* operation) { return wait.has_known_peers(*operation); };
    // Whatever else the program does, that collective will never finish.
    if (activity.other_work && std::ranges::any_of(wait.operations, &Operation::is_mismatched))
        wait.doubt = "";
    if (!wait.doubt.empty()) return wait;
    if (call == CallKind::poll) {
        wait.doubt = "it polls, and may stop doing so";
    } else if (wait.operations.empty()) {
        wait.doubt = "no queue shows what its call waits for";
    } else if (!std::ranges::all_of(wait.operations, is_known)) {
        wait.doubt = "it waits for a process that is not known to be a rank of the step";
    } else if (!is_recorded && has_collective_in_background(wait)) {
        wait.doubt = "a non-blocking collective of its may yet release others";
    }
    return wait;
}

bool Wait::is_collective() const {
    return (!operations.empty() && std::ranges::all_of(operations,
                                                       [](const Operation* operation) {
                                                           return operation->kind ==
                                                                  Operation::Kind::part_of_collective;
                                                       })) ||
           (operations.size() == 1 && operations.front()->kind == Operation::Kind::collective);
}

bool Wait::has_known_peers(const Operation& operation) const {
    if (operation.kind == Operation::Kind::collective) return operation.peer == Operation::any;
    return operation.peer == Operation::any
               ? activity->queues.communicator_of(operation).senders != RankSets::none
               : operation.peer >= 0;
}

}  // namespace debugger_stop
