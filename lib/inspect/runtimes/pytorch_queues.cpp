#include "pytorch_queues.hpp"

#include <algorithm>
#include <ranges>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/model/python.hpp"
#include "debugger_stop/model/recording.hpp"

namespace debugger_stop {
namespace {

constexpr std::uint64_t fewest_remembered = 8;
constexpr std::uint64_t most_remembered = 256;

/// "nccl:_all_gather_base" is all_gather, and "nccl:send 0->1" is send.
std::string function_of(const FlightRecorder::Entry& entry) {
    std::string_view name = entry.name;
    name.remove_prefix(name.find(':') + 1);
    name = name.substr(0, name.find(' '));
    if (name.starts_with('_')) name.remove_prefix(1);
    if (name.ends_with("_base")) name.remove_suffix(5);
    return std::string(name == "all_reduce_barrier" ? "barrier" : name);
}

/// Such a collective needs only some of the ranks.
bool has_root(std::string_view function) { return is_one_of(function, "broadcast reduce gather scatter"); }

bool needs_equal_data(std::string_view function) {
    return is_one_of(function, "all_reduce all_gather broadcast reduce reduce_scatter gather");
}

/// The same in each member, also on nodes with another build of ours. Some groups that are split off differ
/// only in their members.
std::uint64_t id_of(const ProcessGroup& group, const FlightRecorder& recorder) {
    std::uint64_t id = recorder.is_for_gpus() ? 1 : 2;
    for (const unsigned char letter : group.name) id = id * 1'000'003 + letter;
    for (const Rank member : group.members) id = id * 1'000'003 + member;
    return id;
}

std::int32_t rank_in_world(const ProcessGroup& group, std::int64_t group_rank) {
    return group_rank >= 0 && group_rank < std::ssize(group.members)
               ? static_cast<std::int32_t>(group.members[group_rank])
               : Operation::unknown_peer;
}

}  // namespace

PyTorchQueues::PyTorchQueues(const RankToRead& rank, const PythonProcess& python)
    : rank_(rank), objects_(python.objects()), recorders_(FlightRecorder::find(rank.space)) {
    groups_ = read_process_groups(python, rank.rank);
    if (recorders_.empty())
        throw Error(
            "its PyTorch's flight recorder is off, or of an unknown layout; up to 2.10, set "
            "TORCH_FR_BUFFER_SIZE=2000");
    queues_.are_recorded = true;

    std::map<const FlightRecorder*, std::vector<Entry>> entries;
    std::uint64_t& serial = reading_.serial.emplace(0);
    for (const FlightRecorder& recorder : recorders_) {
        serial += recorder.serial();
        entries[&recorder] = recorder.entries();
        for (const ProcessGroup& group : groups_)
            streams_.push_back({&recorder, &group, id_of(group, recorder)});
        if (!recorder.is_for_gpus())
            queues_.obstacle(Queue::send) =
                "gloo's messages are seen only while a rank waits in send or recv";
    }
    std::ranges::sort(streams_, {}, &Stream::id);
    for (const Stream& stream : streams_) add_communicator(stream, entries[stream.recorder]);
    serial = serial << 20 | pending_.size();  // So that it changes when one finishes, too.
}

void PyTorchQueues::add_communicator(const Stream& stream, const std::vector<Entry>& entries) {
    const ProcessGroup& group = *stream.group;
    RankUnion all;
    for (const Rank member : group.members) all.add(member);
    const RankSet members = all.result();
    const RankSets::Id members_id = reading_.rank_sets.add(PackedRankSet::of(members));
    Communicator& communicator = queues_.communicators.emplace_back(Communicator{
        .id = stream.id,
        .name = group.is_default
                    ? std::string(default_process_group)
                    : fmt::format("group {} ({})", shortened(group.name, 40), members.described()),
        .size = static_cast<std::uint32_t>(members.size()),
        .members = members_id});

    // A group that is made anew has the name of the old one, and counts from 1 again.
    std::map<std::uint64_t, const Entry*, std::greater<>> collectives;
    std::uint64_t oldest_pending = UINT64_MAX;
    for (const auto& [position, entry] : std::views::enumerate(entries)) {
        if (entry.group != group.name) continue;
        if (entry.is_message) {
            if (entry.is_pending && !entry.name.ends_with(":coalesced")) add_pending(entry, position);
            continue;
        }
        if (entry.collective < communicator.collectives) collectives.clear();
        communicator.collectives = entry.collective;
        const bool is_new = collectives.try_emplace(entry.collective, &entry).second;
        if (!entry.is_pending || !is_new) continue;
        add_pending(entry, position);
        oldest_pending = std::min(oldest_pending, entry.collective);
    }

    for (const auto& [number, entry] : collectives) {
        const std::uint64_t age = communicator.collectives - number;
        if (age >= most_remembered || (age >= fewest_remembered && number < oldest_pending)) break;
        const std::string function = function_of(*entry);
        communicator.latest_collectives.resize(age);
        communicator.latest_collectives.push_back(
            {.function = function,
             .place = rank_.places.add(place_of(*stream.recorder, *entry)),
             .data = needs_equal_data(function) ? stream.recorder->data_of(*entry) : ""});
    }
}

/// To the communicator that was added last.
void PyTorchQueues::add_pending(const Entry& entry, std::size_t position) {
    const auto communicator = static_cast<std::uint32_t>(queues_.communicators.size() - 1);
    pending_.push_back({entry, position});
    if (entry.is_message) {
        const std::string_view peer =
            std::string_view(entry.name).substr(entry.name.find_last_not_of("0123456789") + 1);
        return add_message(function_of(entry) == "send" ? Queue::send : Queue::receive, communicator,
                           rank_in_world(*streams_[communicator].group, parse_number<int>(peer).value_or(-1)),
                           0);
    }
    queues_.operations.push_back({.communicator = communicator,
                                  .peer = Operation::unknown_peer,
                                  .kind = Operation::Kind::collective,
                                  .may_finish_early = has_root(function_of(entry)),
                                  .number = entry.collective});
}

/// Only the sends that are pending are counted, and no receive.
void PyTorchQueues::add_message(Queue queue, std::uint32_t communicator, std::int32_t peer,
                                std::int32_t tag) {
    Operation& operation = queues_.operations.emplace_back(Operation{.queue = queue,
                                                                     .communicator = communicator,
                                                                     .peer = peer,
                                                                     .tag = tag,
                                                                     .may_finish_early = true,
                                                                     .number = 1});
    if (queue != Queue::send || peer < 0) return;
    const auto key = [](const MessageCounts& channel) {
        return std::pair(channel.communicator, channel.peer);
    };
    const MessageCounts blank{communicator, static_cast<Rank>(peer)};
    auto channel = std::ranges::lower_bound(queues_.channels, key(blank), {}, key);
    if (channel == queues_.channels.end() || key(*channel) != key(blank))
        channel = queues_.channels.insert(channel, blank);
    operation.number = ++channel->sent;
    channel->sent_tags += recording::tag_digest(tag);
}

Frame PyTorchQueues::place_of(const FlightRecorder& recorder, const Entry& entry) try {
    std::vector<Frame> frames;
    for (const auto [code, offset] : recorder.traceback_of(entry)) {
        frames.insert(frames.begin(), objects_.frame_at(code, offset));
        if (author_of(frames.front()) == Author::user) break;
    }
    return frames.empty() ? Frame() : frames[own_python_frame(frames).value()];
} catch (const Error&) {
    return {};
}

PyTorchQueues::Awaited PyTorchQueues::await_pending(bool only_in_latest) {
    std::vector<Operation>& operations = queues_.operations;
    const auto latest = std::ranges::max_element(pending_, {}, &Pending::position) - pending_.begin();
    // Positions in two recorders cannot be compared.
    const auto recorder_of = [&](const Operation& operation) {
        return streams_[operation.communicator].recorder;
    };
    const bool has_one_recorder = std::ranges::count(operations, recorder_of(operations.front()),
                                                     recorder_of) == std::ssize(operations);

    std::vector<std::size_t> oldest;
    for (std::size_t at = 0; at < pending_.size(); ++at) {
        const bool is_wanted = !only_in_latest || !has_one_recorder ||
                               operations[at].communicator == operations[latest].communicator;
        if (is_wanted && (at == 0 || operations[at - 1].communicator != operations[at].communicator))
            oldest.push_back(at);
    }
    for (const std::size_t at : oldest)
        operations[at].awaited = oldest.size() == 1 ? Operation::Awaited::yes : Operation::Awaited::perhaps;
    const std::size_t first =
        std::ranges::min(oldest, {}, [this](std::size_t at) { return pending_[at].position; });
    return {function_of(pending_[first].entry),
            place_of(*recorder_of(operations[first]), pending_[first].entry)};
}

void PyTorchQueues::await_message(Queue queue, Address group, std::int64_t peer, bool is_group_rank,
                                  std::int32_t tag) {
    const auto known = std::ranges::find(groups_, group, &ProcessGroup::object);
    const ProcessGroup& chosen = known != groups_.end() ? *known : groups_.front();
    const auto stream = std::ranges::find_if(streams_, [&](const Stream& candidate) {
        return candidate.group == &chosen && !candidate.recorder->is_for_gpus();
    });
    if (stream == streams_.end()) return;
    add_message(queue, static_cast<std::uint32_t>(stream - streams_.begin()),
                is_group_rank ? rank_in_world(chosen, peer) : static_cast<std::int32_t>(peer), tag);
    queues_.operations.back().awaited = Operation::Awaited::yes;
}

QueueReading PyTorchQueues::finish() && { return std::move(reading_); }

}  // namespace debugger_stop
