// Collectives, and the calls that make and free communicators.
//
// MPI has all ranks of a communicator start its collectives in the same order. So a number names a
// collective, and with its parent's id a new communicator, and no rank has to tell another anything.

#include "recorder/call.hpp"

namespace debugger_stop::recorder {
namespace {

/// How many communicators with the same members have been made without a common parent.
recording::Table<std::uint64_t, 1 << 12> parentless_counts;

Index start_collective(const Call& call, Collective kind, std::size_t place, Form form) {
    const Index index = find_communicator(call.handle(place));
    recording::Communicator& communicator = communicator_at(index);
    const std::uint64_t number = ++communicator.collectives;
    // In an intercommunicator the two groups name the root differently.
    const bool has_root = kind == Collective::rooted && !communicator.is_inter;
    communicator.latest_collectives[number % communicator.latest_collectives.size()] = {
        reinterpret_cast<Word>(call.function), reinterpret_cast<Word>(call.return_address),
        has_root ? call.number(place - 1) : -1};

    const Index operation =
        add_operation({.bytes = -1,
                       .number = number,
                       .communicator = index,
                       .peer = recording::unknown,
                       .kind = Operation::Kind::collective,
                       .is_blocking = form == Form::blocking,
                       .may_finish_early = kind != Collective::synchronizing || communicator.is_inter});
    start_operation(operation);
    return operation;
}

/// Nothing once there have been too many kinds. The communicator then stays unknown.
std::uint64_t* count_of_parentless(std::uint64_t members) {
    Index index = table::find(parentless_counts, members);
    if (index == 0) {
        index = table::add(parentless_counts);
        if (index != 0) table::set_key(parentless_counts, index, members);
    }
    return index != 0 ? &parentless_counts.entries[index].value : nullptr;
}

/// `origin` is the collective that has made it, if any has.
void add_made_communicator(const Call& call, Constructor kind, Word handle, const Operation& origin) {
    const bool has_parent = kind != Constructor::of_group && kind != Constructor::bridge;
    if (handle == abi.comm_null || (has_parent && origin.communicator == 0)) return;

    recording::Communicator made{};
    std::uint64_t members = 0;
    Update::suspended([&] {
        // A copy may not be asked about before its request is complete.
        made = describe_communicator(kind == Constructor::immediate_copy ? call.handle(0) : handle);
        if (!has_parent) members = digest_of_members(handle, made.size);
    });
    // Threads may make several of one group at once, with different tags.
    if (kind == Constructor::of_group && members != 0) members = mixed(members, call.number(2));
    made.made_by = reinterpret_cast<Word>(call.function);
    if (has_parent) {
        const recording::Communicator& parent = communicator_at(origin.communicator);
        made.id = mixed(mixed(mixed(parent.id, 0), origin.number), made.id);
        made.is_like_world = parent.is_like_world && kind != Constructor::part;
    } else if (std::uint64_t* count = members != 0 ? count_of_parentless(members) : nullptr) {
        made.id = mixed(members, ++*count);
    } else {
        return Update::suspended([&] { queries.group_free(&made.peers); });
    }
    add_communicator(handle, made);
}

}  // namespace

int record_collective(Call& call, Collective kind, std::size_t place, Form form) {
    const auto start = [&] { return start_collective(call, kind, place, form); };
    if (form == Form::immediate)
        return call.recorded([&] { give_handle(start(), call.handle_at(place + 1)); });
    Index index = 0;
    return call.recorded([&] { index = start(); }, [&] { finish_operation(index, 0); });
}

int record_constructor(Call& call, Constructor kind, std::size_t result_at) {
    const Form form = kind == Constructor::immediate_copy ? Form::immediate : Form::blocking;
    Index index = 0;
    return call.recorded(
        [&] {
            if (kind != Constructor::of_group) index = start_collective(call, Collective::other, 0, form);
            if (kind != Constructor::of_group && kind != Constructor::bridge) return;
            // It waits for ranks of which we know nothing yet.
            finish_operation(index, 0);
            start_operation(index = add_operation({.bytes = -1,
                                                   .peer = recording::unknown,
                                                   .kind = Operation::Kind::collective,
                                                   .is_blocking = true}));
        },
        [&] {
            add_made_communicator(call, kind, call.handle_at(result_at), operation_at(index));
            form == Form::blocking ? finish_operation(index, 0)
                                   : give_handle(index, call.handle_at(result_at + 1));
        });
}

int record_comm_free(Call& call) {
    if (call.arguments[0] != 0) {
        const Update update;
        const Word handle = call.handle_at(0);
        if (handle != abi.comm_world && handle != abi.comm_self) forget_communicator(handle);
    }
    return call.pass_on();
}

int record_comm_set_name(Call& call) {
    return call.recorded([&] {
        auto& name = communicator_at(find_communicator(call.handle(0))).name;
        std::strncpy(name.data(), reinterpret_cast<const char*>(call.arguments[1]), name.size() - 1);
    });
}

}  // namespace debugger_stop::recorder
