// Sends, receives and probes.

#include "recorder/call.hpp"

namespace debugger_stop::recorder {
namespace {

/// The datatype that was last asked about, where only one thread at a time calls MPI.
struct KnownType {
    Word handle = 0;
    std::int64_t size = -1;
};
constinit KnownType last_type;

std::int64_t size_of_type(Word handle) {
    if (handle == last_type.handle) return last_type.size;
    std::int64_t size = -1;
    if (abi.is_datatype(handle)) queries.type_size(handle, &size);
    if (!summary.allows_threads) last_type = {handle, size};
    return size;
}

/// Of the count at that place, and the datatype after it.
std::int64_t bytes_at(const Call& call, std::size_t count_at) {
    const auto count =
        call.has_large_counts ? static_cast<std::int64_t>(call.arguments[count_at]) : call.number(count_at);
    const std::int64_t size = size_of_type(call.handle(count_at + 1));
    std::int64_t bytes = 0;
    return size < 0 || __builtin_mul_overflow(count, size, &bytes) ? -1 : bytes;
}

Operation describe(Operation::Kind kind, Word handle, int peer, int tag) {
    const Index communicator = find_communicator(handle);
    const Index channel = channel_to(communicator, peer);
    return {.bytes = -1,
            .communicator = communicator,
            .channel = channel,
            .peer = channel != 0             ? channel_at(channel).peer
                    : peer == abi.any_source ? recording::any
                                             : recording::unknown,
            .tag = tag == abi.any_tag ? recording::any : tag,
            .kind = kind};
}

/// The tag follows the peer. None for MPI_PROC_NULL, but for a request: a wait may come upon that.
Index add_transfer(const Call& call, Transfer transfer, Form form, std::int64_t bytes, std::size_t peer_at,
                   std::size_t communicator_at) {
    const bool is_null = call.number(peer_at) == abi.proc_null;
    if (is_null && form == Form::blocking) return 0;
    Operation operation =
        describe(transfer == Transfer::receive ? Operation::Kind::receive : Operation::Kind::send,
                 call.handle(communicator_at), call.number(peer_at), call.number(peer_at + 1));
    if (is_null) operation.kind = Operation::Kind::nothing;
    operation.bytes = bytes;
    operation.is_blocking = form == Form::blocking;
    operation.is_persistent = form == Form::persistent;
    operation.may_finish_early = transfer == Transfer::send;
    const Index index = add_operation(operation);
    if (form != Form::persistent) start_operation(index);
    return index;
}

/// The message is counted as received, because no other receive can get it now.
void take_message(Word communicator, Word status, Word message) {
    if (abi.source_of(status) == abi.proc_null) return;
    Operation operation =
        describe(Operation::Kind::receive, communicator, abi.source_of(status), abi.tag_of(status));
    ++channel_at(operation.channel).received;
    channel_at(operation.channel).received_tags += recording::tag_digest(operation.tag);
    operation.is_matched = true;
    const Index index = add_operation(operation);
    start_operation(index);
    give_handle(index, message);
}

}  // namespace

[[gnu::flatten]] int record_transfer(Call& call, Transfer transfer, Form form) {
    constexpr std::size_t last = 6;
    const std::int64_t bytes = bytes_at(call, 1);
    const auto add = [&] { return add_transfer(call, transfer, form, bytes, 3, 5); };
    if (form != Form::blocking) return call.recorded([&] { give_handle(add(), call.handle_at(last)); });

    Status ours;
    const Word status = transfer == Transfer::receive ? call.status(last, &ours) : 0;
    Index index = 0;
    return call.recorded([&] { index = add(); }, [&] { finish_operation(index, status); });
}

[[gnu::flatten]] int record_exchange(Call& call, std::size_t count_at, std::size_t source_at) {
    const std::size_t communicator_at = source_at + 2;
    const std::int64_t bytes_out = bytes_at(call, 1);
    const std::int64_t bytes_in = bytes_at(call, count_at);
    Status ours;
    const Word status = call.status(communicator_at + 1, &ours);
    Index send = 0;
    Index receive = 0;
    return call.recorded(
        [&] {
            send = add_transfer(call, Transfer::send, Form::blocking, bytes_out, 3, communicator_at);
            receive =
                add_transfer(call, Transfer::receive, Form::blocking, bytes_in, source_at, communicator_at);
        },
        [&] {
            finish_operation(send, status);
            finish_operation(receive, status);
        });
}

int record_probe(Call& call, Form form, bool takes_message) {
    const bool is_poll = form == Form::immediate;
    const std::size_t message_at = is_poll ? 4 : 3;
    Status ours;
    const Word status = call.status(message_at + (takes_message ? 1 : 0), &ours);
    Index index = 0;
    return call.recorded(
        [&] {
            Operation probe =
                describe(Operation::Kind::probe, call.handle(2), call.number(0), call.number(1));
            probe.is_active = probe.is_blocking = true;
            call.record->is_poll = is_poll;
            if (is_poll) return void(call.record->polled_probe = probe);
            start_operation(index = add_operation(probe));
        },
        [&] {
            if (is_poll && call.number_at(3) == 0) return;
            call.record->is_poll = false;
            finish_operation(index, status);
            if (takes_message) take_message(call.handle(2), status, call.handle_at(message_at));
        });
}

int record_matched_receive(Call& call, Form form) {
    if (call.arguments[3] == 0) return call.pass_on();
    const std::int64_t bytes = bytes_at(call, 1);
    Index index = 0;
    return call.recorded(
        [&] {
            index = table::find(ledger.operations, call.handle_at(3));
            table::drop_key(ledger.operations, index);
            operation_at(index).bytes = bytes;
            operation_at(index).is_blocking = form == Form::blocking;
        },
        [&] { form == Form::blocking ? finish_operation(index, 0) : give_handle(index, call.handle_at(4)); });
}

int record_type_free(Call& call) {
    if (!summary.allows_threads) last_type = {};
    return call.pass_on();
}

}  // namespace debugger_stop::recorder
