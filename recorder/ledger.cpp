#include "recorder/ledger.hpp"

#include <algorithm>

debugger_stop::recording::Recording debugger_stop_recording;

namespace debugger_stop::recorder {
namespace {

Word world_group;

Word group_of(int (*query)(Word, Word*), Word communicator) {
    Word group = 0;
    query(communicator, &group);
    return group;
}

int size_of(Word group) {
    int size = 0;
    queries.group_size(group, &size);
    return size;
}

/// In Open MPI it takes time that grows with the job, so ranks are translated only when they are needed.
int world_rank_of(Word group, int rank) {
    int translated = Abi::undefined;
    queries.group_translate_ranks(group, 1, &rank, world_group, &translated);
    return translated >= 0 ? translated : recording::unknown;
}

bool is_intercommunicator(Word handle) {
    int is_inter = 0;
    queries.comm_test_inter(handle, &is_inter);
    return is_inter != 0;
}

void add_predefined(Word handle, const char* name) {
    recording::Communicator communicator = describe_communicator(handle);
    communicator.is_like_world = handle == abi.comm_world;
    communicator.id = communicator.is_like_world ? 0 : mixed(1, summary.world_rank);
    std::strncpy(communicator.name.data(), name, communicator.name.size() - 1);
    const Update update;
    add_communicator(handle, communicator);
}

[[gnu::noinline]] void remove_communicator(Index index) {
    const recording::Communicator& communicator = communicator_at(index);
    for (recording::SentMessage& message : ledger.head.latest_sends) {
        if (channel_at(message.channel).communicator == index) message.channel = 0;
    }
    for (Index channel = communicator.first_channel; channel != 0; channel = channel_at(channel).next)
        table::remove(ledger.channels, channel);
    Word group = communicator.peers;
    table::remove(ledger.communicators, index);
    Update::suspended([&] { queries.group_free(&group); });
}

void release_communicator(Index index) {
    if (index != 0 && --communicator_at(index).users == 0) remove_communicator(index);
}

[[gnu::noinline]] Index add_channel(Index communicator, int peer, std::uint64_t key) {
    recording::Communicator& owner = communicator_at(communicator);
    if (!owner.is_like_world) Update::suspended([&] { peer = world_rank_of(owner.peers, peer); });
    if (const Index by_another_thread = table::find(ledger.channels, key)) return by_another_thread;

    const Index index = table::add(ledger.channels);
    if (index == 0) return give_up(State::too_many_channels), 0;
    channel_at(index) = {.communicator = communicator, .next = owner.first_channel, .peer = peer};
    table::set_key(ledger.channels, index, key);
    return owner.first_channel = index;
}

[[gnu::noinline]] bool was_cancelled(Word status) {
    int flag = 0;
    Update::suspended([&] { queries.test_cancelled(status, &flag); });
    return flag != 0;
}

}  // namespace

void start_recording(Scope scope) {
    // The first MPI_Init may have been that of a library's stubs.
    if (summary.state != State::before_init && summary.state != State::unknown_abi) return;
    summary.version = recording::layout_version;
    if (!identify_mpi(scope)) return void(summary.state = State::unknown_abi);

    int level = 0;
    queries.query_thread(&level);
    summary.allows_threads = level == abi.thread_multiple;
    summary.handle_size = abi.handle_size;
    summary.request_null = abi.request_null;
    world_group = group_of(queries.comm_group, abi.comm_world);
    queries.group_rank(world_group, &summary.world_rank);
    add_predefined(abi.comm_world, "MPI_COMM_WORLD");
    add_predefined(abi.comm_self, "MPI_COMM_SELF");
    summary.state = State::recording;
}

recording::Communicator describe_communicator(Word handle) {
    Word own = group_of(queries.comm_group, handle);
    recording::Communicator communicator{.peers = own,
                                         .peer_count = size_of(own),
                                         .size = size_of(own),
                                         .leader = world_rank_of(own, 0),
                                         .is_inter = is_intercommunicator(handle)};
    communicator.id = communicator.leader;
    if (!communicator.is_inter) return communicator;

    queries.group_free(&own);
    communicator.peers = group_of(queries.comm_remote_group, handle);
    communicator.peer_count = size_of(communicator.peers);
    communicator.size += communicator.peer_count;
    communicator.id = std::min(communicator.leader, world_rank_of(communicator.peers, 0));
    return communicator;
}

std::uint64_t digest_of_members(Word handle, int size) {
    constexpr std::int64_t most_steps = 1 << 27;
    if (std::int64_t{size} * size_of(world_group) > most_steps) return 0;
    const auto digest_of = [](Word group) {
        std::uint64_t digest = 0;
        for (int rank = size_of(group); rank-- > 0;) digest = mixed(digest, world_rank_of(group, rank));
        queries.group_free(&group);
        return digest;
    };
    return digest_of(group_of(queries.comm_group, handle)) +
           (is_intercommunicator(handle) ? digest_of(group_of(queries.comm_remote_group, handle)) : 0);
}

void add_communicator(Word handle, const recording::Communicator& communicator) {
    const Index index = table::add(ledger.communicators);
    if (index == 0) return give_up(State::too_many_communicators);
    communicator_at(index) = communicator;
    communicator_at(index).users = 1;
    table::set_key(ledger.communicators, index, handle);
}

void forget_communicator(Word handle) {
    const Index index = find_communicator(handle);
    table::drop_key(ledger.communicators, index);
    release_communicator(index);
}

Index channel_to(Index communicator, int peer) {
    if (peer < 0 || peer >= communicator_at(communicator).peer_count) return 0;
    const std::uint64_t key = std::uint64_t{communicator} << 32 | static_cast<std::uint32_t>(peer);
    const Index known = table::find(ledger.channels, key);
    return known != 0 ? known : add_channel(communicator, peer, key);
}

Index add_operation(const Operation& operation) {
    const Index index = table::add(ledger.operations);
    if (index == 0) return give_up(State::too_many_operations), 0;
    operation_at(index) = operation;
    operation_at(index).started = summary.progress;
    ++communicator_at(operation.communicator).users;
    return index;
}

void start_operation(Index index) {
    Operation& operation = operation_at(index);
    operation.started = ++summary.progress;
    operation.is_active = true;
    operation.is_cancelled = false;
    if (operation.kind != Operation::Kind::send) return;

    recording::Channel& channel = channel_at(operation.channel);
    operation.number = ++channel.sent;
    channel.sent_tags += recording::tag_digest(operation.tag);
    auto& latest = ledger.head.latest_sends;
    latest[ledger.head.sends++ % latest.size()] = {operation.number, operation.bytes, operation.channel,
                                                   operation.tag};
}

void finish_operation(Index index, Word status) {
    if (index == 0) return;
    Operation& operation = operation_at(index);
    if (!operation.is_active) return;
    ++summary.progress;
    if (operation.is_cancelled && was_cancelled(status)) {
        if (operation.kind == Operation::Kind::send) {
            --channel_at(operation.channel).sent;
            channel_at(operation.channel).sent_tags -= recording::tag_digest(operation.tag);
        }
    } else if (operation.kind == Operation::Kind::receive && !operation.is_matched) {
        recording::Channel& channel = channel_at(
            operation.peer == recording::any ? channel_to(operation.communicator, abi.source_of(status))
                                             : operation.channel);
        ++channel.received;
        channel.received_tags +=
            recording::tag_digest(operation.tag == recording::any ? abi.tag_of(status) : operation.tag);
    }
    operation.is_active = false;
    if (!operation.is_persistent) remove_operation(index);
}

void remove_operation(Index index) {
    if (index == 0) return;
    const Index communicator = operation_at(index).communicator;
    table::remove(ledger.operations, index);
    release_communicator(communicator);
}

}  // namespace debugger_stop::recorder
