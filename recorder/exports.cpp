// The functions that the recorder stands in for. Each is here as MPI_X and as PMPI_X, which Fortran's
// bindings call, and goes on to the next definition of the same name. Only a thread's outermost call is
// recorded, so another PMPI tool sees all that it would see without us, and nothing is counted twice.

#include <algorithm>
#include <climits>

#include "recorder/call.hpp"

namespace debugger_stop::recorder {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local const Call* outermost_call;

/// What an exported function goes on to, in each scope.
struct Target {
    std::array<std::atomic<void*>, most_scopes> functions;
    std::array<bool, most_scopes> lacks_large_counts;
};

/// A program may look for MPI_Send_c to learn whether its MPI has large counts, and would find ours. So that
/// one goes on to `plain_symbol` if it must.
bool resolve_in(Scope scope, Target& target, const char* symbol, const char* plain_symbol) {
    void* function = find_next(scope, symbol);
    target.lacks_large_counts[scope] = function == nullptr;
    return (target.functions[scope] = function != nullptr ? function : find_next(scope, plain_symbol)) !=
           nullptr;
}

/// Returns the scope whose function the caller is to get.
[[gnu::noinline]] Scope resolve(Target& target, const char* symbol, const char* plain_symbol,
                                const void* caller) {
    const bool is_local =
        std::ranges::any_of(target.functions, [](const auto& function) { return function != nullptr; });
    if (!is_local && resolve_in(0, target, symbol, plain_symbol)) return 0;
    const Scope scope = local_scope_of(caller);
    if (target.functions[scope] == nullptr) resolve_in(scope, target, symbol, plain_symbol);
    return scope;
}

bool is_recorded(const Call& call) {
    return summary.state == State::recording && (call.scope == recorded_scope || call.scope == 0);
}

bool counts_are_small(const Call& call, unsigned places) {
    for (std::size_t at = 0; at < call.arguments.size(); ++at) {
        if ((places >> at & 1) != 0 && call.arguments[at] > INT_MAX) return false;
    }
    return true;
}

template <typename Handler>
[[gnu::always_inline]] inline int enter(Call& call, Handler handle) {
    if (!is_recorded(call)) return call.pass_on();
    if (outermost_call != nullptr) {
        if (&call >= outermost_call) give_up(State::call_was_left);
        return call.pass_on();
    }
    outermost_call = &call;
    const int error = handle();
    outermost_call = nullptr;
    return error;
}

int initialize(const Call& call) {
    const int error = call.pass_on();
    if (error == 0) start_recording(call.scope);
    return error;
}

int pass_on_uncounted(const Call& call) {
    give_up(State::uncounted_message);
    return call.pass_on();
}

template <typename... Places>
constexpr unsigned counts_at(Places... places) {
    return ((1U << places) | ...);
}

}  // namespace

#define PARAMETER(number) Word argument##number
#define ARGUMENT(number) argument##number

// `body` has the Call. `large_counts` has a bit for each argument that is an MPI_Count.
#define EXPORT(symbol, plain_symbol, name, large_counts, body)                                    \
    extern "C" [[gnu::visibility("default")]] int symbol(TWELVE(PARAMETER)) {                     \
        static constinit Target target{};                                                         \
        void* const caller = __builtin_return_address(0);                                         \
        const Scope scope =                                                                       \
            target.functions[0] != nullptr ? 0 : resolve(target, #symbol, #plain_symbol, caller); \
        Call call{{TWELVE(ARGUMENT)},    target.functions[scope],                                 \
                  "MPI_" #name,          caller,                                                  \
                  __builtin_dwarf_cfa(), *static_cast<void**>(__builtin_frame_address(0)),        \
                  (large_counts) != 0,   scope};                                                  \
        if (call.target == nullptr) return Abi::error_other;                                      \
        if ((large_counts) != 0 && target.lacks_large_counts[scope] &&                            \
            !counts_are_small(call, large_counts))                                                \
            return Abi::error_count;                                                              \
        return body;                                                                              \
    }

#define BOTH_NAMES(name, suffix, large_counts, body)                 \
    EXPORT(MPI_##name##suffix, MPI_##name, name, large_counts, body) \
    EXPORT(PMPI_##name##suffix, PMPI_##name, name, large_counts, body)

#define ENTER(handler) enter(call, [&] { return handler; })
#define RECORD(name, handler) BOTH_NAMES(name, , 0, ENTER(handler))
#define RECORD_WITH_LARGE(name, large_counts, handler) \
    RECORD(name, handler) BOTH_NAMES(name, _c, large_counts, ENTER(handler))

#define TRANSFER(name, immediate_name, transfer)                                                     \
    RECORD_WITH_LARGE(name, counts_at(1), record_transfer(call, Transfer::transfer, Form::blocking)) \
    RECORD_WITH_LARGE(immediate_name, counts_at(1),                                                  \
                      record_transfer(call, Transfer::transfer, Form::immediate))                    \
    RECORD_WITH_LARGE(name##_init, counts_at(1), record_transfer(call, Transfer::transfer, Form::persistent))

// The large forms of the collectives that take arrays of counts are left out: an MPI without them would need
// the arrays converted.
#define COLLECTIVE(name, immediate_name, kind, place)                              \
    RECORD(name, record_collective(call, Collective::kind, place, Form::blocking)) \
    RECORD(immediate_name, record_collective(call, Collective::kind, place, Form::immediate))
#define COLLECTIVE_WITH_LARGE(name, immediate_name, kind, place, large_counts)                              \
    RECORD_WITH_LARGE(name, large_counts, record_collective(call, Collective::kind, place, Form::blocking)) \
    RECORD_WITH_LARGE(immediate_name, large_counts,                                                         \
                      record_collective(call, Collective::kind, place, Form::immediate))

// NOLINTBEGIN(readability-identifier-naming, misc-redundant-expression)
BOTH_NAMES(Init, , 0, initialize(call))
BOTH_NAMES(Init_thread, , 0, initialize(call))

TRANSFER(Send, Isend, send)
TRANSFER(Bsend, Ibsend, send)
TRANSFER(Rsend, Irsend, send)
TRANSFER(Ssend, Issend, synchronous_send)
TRANSFER(Recv, Irecv, receive)
RECORD_WITH_LARGE(Sendrecv, counts_at(1, 6), record_exchange(call, 6, 8))
RECORD_WITH_LARGE(Sendrecv_replace, counts_at(1), record_exchange(call, 1, 5))
RECORD_WITH_LARGE(Isendrecv, counts_at(1, 6), pass_on_uncounted(call))
RECORD_WITH_LARGE(Isendrecv_replace, counts_at(1), pass_on_uncounted(call))
RECORD(Probe, record_probe(call, Form::blocking, false))
RECORD(Iprobe, record_probe(call, Form::immediate, false))
RECORD(Mprobe, record_probe(call, Form::blocking, true))
RECORD(Improbe, record_probe(call, Form::immediate, true))
RECORD_WITH_LARGE(Mrecv, counts_at(1), record_matched_receive(call, Form::blocking))
RECORD_WITH_LARGE(Imrecv, counts_at(1), record_matched_receive(call, Form::immediate))

RECORD(Wait, record_completion(call, Requests::one, false))
RECORD(Waitall, record_completion(call, Requests::all, false))
RECORD(Waitany, record_completion(call, Requests::any, false))
RECORD(Waitsome, record_completion(call, Requests::some, false))
RECORD(Test, record_completion(call, Requests::one, true))
RECORD(Testall, record_completion(call, Requests::all, true))
RECORD(Testany, record_completion(call, Requests::any, true))
RECORD(Testsome, record_completion(call, Requests::some, true))
RECORD(Start, record_start(call, Requests::one))
RECORD(Startall, record_start(call, Requests::all))
RECORD(Cancel, record_cancel(call))
RECORD(Request_free, record_request_free(call))

COLLECTIVE(Barrier, Ibarrier, synchronizing, 0)
COLLECTIVE_WITH_LARGE(Allreduce, Iallreduce, synchronizing, 5, counts_at(2))
COLLECTIVE_WITH_LARGE(Allgather, Iallgather, synchronizing, 6, counts_at(1, 4))
COLLECTIVE_WITH_LARGE(Alltoall, Ialltoall, synchronizing, 6, counts_at(1, 4))
COLLECTIVE_WITH_LARGE(Reduce_scatter_block, Ireduce_scatter_block, synchronizing, 5, counts_at(2))
COLLECTIVE_WITH_LARGE(Bcast, Ibcast, rooted, 4, counts_at(1))
COLLECTIVE_WITH_LARGE(Reduce, Ireduce, rooted, 6, counts_at(2))
COLLECTIVE_WITH_LARGE(Gather, Igather, rooted, 7, counts_at(1, 4))
COLLECTIVE_WITH_LARGE(Scatter, Iscatter, rooted, 7, counts_at(1, 4))
COLLECTIVE(Gatherv, Igatherv, rooted, 8)
COLLECTIVE(Scatterv, Iscatterv, rooted, 8)
COLLECTIVE(Allgatherv, Iallgatherv, other, 7)
COLLECTIVE(Alltoallv, Ialltoallv, other, 8)
COLLECTIVE(Alltoallw, Ialltoallw, other, 8)
COLLECTIVE(Reduce_scatter, Ireduce_scatter, other, 5)
COLLECTIVE_WITH_LARGE(Scan, Iscan, other, 5, counts_at(2))
COLLECTIVE_WITH_LARGE(Exscan, Iexscan, other, 5, counts_at(2))
COLLECTIVE_WITH_LARGE(Neighbor_allgather, Ineighbor_allgather, other, 6, counts_at(1, 4))
COLLECTIVE_WITH_LARGE(Neighbor_alltoall, Ineighbor_alltoall, other, 6, counts_at(1, 4))
COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, other, 7)
COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, other, 8)
COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, other, 8)

RECORD(Comm_dup, record_constructor(call, Constructor::copy, 1))
RECORD(Comm_dup_with_info, record_constructor(call, Constructor::copy, 2))
RECORD(Comm_idup, record_constructor(call, Constructor::immediate_copy, 1))
RECORD(Comm_split, record_constructor(call, Constructor::part, 3))
RECORD(Comm_split_type, record_constructor(call, Constructor::part, 4))
RECORD(Comm_create, record_constructor(call, Constructor::part, 2))
RECORD(Cart_create, record_constructor(call, Constructor::part, 5))
RECORD(Cart_sub, record_constructor(call, Constructor::part, 2))
RECORD(Graph_create, record_constructor(call, Constructor::part, 5))
RECORD(Dist_graph_create, record_constructor(call, Constructor::part, 8))
RECORD(Dist_graph_create_adjacent, record_constructor(call, Constructor::part, 9))
RECORD(Intercomm_merge, record_constructor(call, Constructor::part, 2))
RECORD(Comm_create_group, record_constructor(call, Constructor::of_group, 3))
RECORD(Intercomm_create, record_constructor(call, Constructor::bridge, 5))
BOTH_NAMES(Type_free, , 0, record_type_free(call))
RECORD(Comm_set_name, record_comm_set_name(call))
// These run the callbacks of attributes, whose own calls must be recorded too.
BOTH_NAMES(Comm_free, , 0, is_recorded(call) ? record_comm_free(call) : call.pass_on())
BOTH_NAMES(Comm_disconnect, , 0, is_recorded(call) ? record_comm_free(call) : call.pass_on())
// NOLINTEND(readability-identifier-naming, misc-redundant-expression)

}  // namespace debugger_stop::recorder

/// AddressSanitizer refuses to start behind a preloaded library. We replace nothing that it replaces.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
    return "verify_asan_link_order=0";
}
