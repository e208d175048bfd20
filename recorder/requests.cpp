// The calls that start, complete and free requests.
//
// MPI gives one handle to all requests that were complete from the start. Those are alike for us too, so it
// does not matter which of them a call is taken to complete.

#include <cstdlib>

#include "recorder/call.hpp"

namespace debugger_stop::recorder {
namespace {

/// MPI overwrites the handles of the requests that it completes, so we need a copy.
bool copy_requests(recording::Call& record, Word requests, std::size_t count) {
    if (summary.state != State::recording) return false;  // The record may be another thread's.
    const std::size_t needed = count * (sizeof(Word) + sizeof(Status));
    if (needed > record.room) {
        void* larger = std::realloc(reinterpret_cast<void*>(record.requests), 2 * needed);
        if (larger == nullptr) return give_up(State::out_of_memory), false;
        record.requests = reinterpret_cast<Word>(larger);
        record.room = 2 * needed;
    }
    if (count == 1) {
        *reinterpret_cast<Word*>(record.requests) = abi.handle_at(requests);
    } else {
        std::memcpy(reinterpret_cast<void*>(record.requests), reinterpret_cast<const void*>(requests),
                    count * abi.handle_size);
    }
    record.request_count = count;
    return true;
}

}  // namespace

[[gnu::flatten]] int record_completion(Call& call, Requests which, bool is_test) {
    // After the requests come an index, or a count and indices; then a test's flag; and then the statuses.
    const std::size_t requests_at = which == Requests::one ? 0 : 1;
    const bool has_flag = is_test && which != Requests::some;
    const std::size_t flag_at = requests_at + (which == Requests::some ? 3 : which == Requests::any ? 2 : 1);
    const int count = which == Requests::one ? 1 : call.number(0);
    if (count <= 0 || call.arguments[requests_at] == 0) return call.pass_on();

    std::uint64_t started = 0;
    Word statuses = 0;
    const auto finish = [&](int request, int status) {
        // Another thread may have got the same handle for a new request since MPI has freed it.
        const Index index =
            table::find(ledger.operations, abi.handle_at(call.record->requests, request),
                        [&](const Operation& operation) { return operation.started <= started; });
        finish_operation(index, statuses + std::size_t{abi.status_size} * status);
    };
    return call.recorded(
        [&] {
            started = summary.progress;
            call.record->is_poll = is_test;
            if (!copy_requests(*call.record, call.arguments[requests_at], count)) return;
            statuses = call.status(flag_at + (has_flag ? 1 : 0),
                                   reinterpret_cast<void*>(call.record->requests + count * sizeof(Word)));
        },
        [&] {
            if (summary.state != State::recording || (has_flag && call.number_at(flag_at) == 0)) return;
            if (which == Requests::some && call.number_at(2) == 0) return;
            call.record->is_poll = false;
            if (which == Requests::any) {
                if (call.number_at(2) != Abi::undefined) finish(call.number_at(2), 0);
            } else if (which == Requests::some) {
                for (int i = 0; i < call.number_at(2); ++i) finish(call.number_at(3, i), i);
            } else {
                for (int i = 0; i < count; ++i) finish(i, i);
            }
        });
}

int record_start(Call& call, Requests which) {
    const int count = which == Requests::one ? 1 : call.number(0);
    return call.recorded([&] {
        for (int i = 0; i < count; ++i) {
            const Word request = abi.handle_at(call.arguments[which == Requests::one ? 0 : 1], i);
            start_operation(table::find(ledger.operations, request));
        }
    });
}

int record_cancel(Call& call) {
    return call.recorded(
        [&] { operation_at(table::find(ledger.operations, call.handle_at(0))).is_cancelled = true; });
}

int record_request_free(Call& call) {
    if (call.arguments[0] == 0) return call.pass_on();
    return call.recorded(
        [&] {
            const Index index = table::find(ledger.operations, call.handle_at(0));
            Operation& operation = operation_at(index);
            // Nobody will learn what a wildcard has received, so its message stays counted as on its way.
            const bool will_get_its_message = operation.is_active && !operation.is_cancelled &&
                                              operation.peer != recording::any &&
                                              operation.tag != recording::any;
            operation.is_persistent = false;
            will_get_its_message ? finish_operation(index, 0) : remove_operation(index);
        },
        [] {});
}

}  // namespace debugger_stop::recorder
