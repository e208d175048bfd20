#include "recorded_queues.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <unordered_map>

#include <fmt/format.h>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/inspect/threads/position.hpp"

namespace debugger_stop {
namespace {

using Recorded = recording::Operation;

static_assert(recording::any == Operation::any && recording::unknown == Operation::unknown_peer);

std::optional<std::uint64_t> known_size(std::int64_t bytes) {
    return bytes >= 0 ? std::optional<std::uint64_t>(bytes) : std::nullopt;
}

class QueueBuilder {
public:
    QueueBuilder(const RecordingCopy& copy, const RankToRead& rank) : copy_(copy), rank_(rank) {}

    QueueReading build(const std::vector<std::size_t>& calls) && {
        queues_.are_recorded = true;
        add_communicators();
        add_channels();
        add_operations(calls);
        reading_.serial = copy_.head.summary.progress;
        reading_.allows_threads = copy_.head.summary.allows_threads;
        return std::move(reading_);
    }

private:
    std::uint32_t number_of(recording::Index communicator) const {
        if (communicator >= numbers_.size()) throw Error("the recorder's memory is damaged");
        return numbers_[communicator];
    }

    const std::string& name_at(recording::Pointer name) {
        const auto [known, is_new] = names_.try_emplace(name);
        return is_new ? known->second = function_name_at(name, rank_.space.image()) : known->second;
    }

    Pool<Frame>::Id place_before(Address return_address) {
        const auto [known, is_new] = places_.try_emplace(return_address);
        const Location location = is_new && rank_.with_call
                                      ? rank_.space.locate(return_address - 1).value_or(Location())
                                      : Location();
        if (location.binary != nullptr && is_programs_own(location) &&
            !location.binary->name().contains("/mpi4py/"))
            known->second = rank_.places.add(unnamed_frame(location));
        return known->second;
    }

    Communicator translated(const recording::Communicator& recorded) {
        Communicator communicator{
            .id = recorded.id,
            .name = {recorded.name.data(), strnlen(recorded.name.data(), recorded.name.size())},
            .leader = recorded.leader,
            .size = static_cast<std::uint32_t>(recorded.size),
            .is_inter = recorded.is_inter,
            .collectives = recorded.collectives};
        if (communicator.name.empty())
            communicator.name = fmt::format("{} {:04x}", name_at(recorded.made_by), recorded.id >> 48);
        const auto& latest = recorded.latest_collectives;
        for (std::uint64_t age = 0; age < std::min<std::uint64_t>(recorded.collectives, latest.size());
             ++age) {
            const auto [function, return_address, root] =
                latest[(recorded.collectives - age) % latest.size()];
            communicator.latest_collectives.push_back(
                {name_at(function), root, place_before(return_address)});
        }
        return communicator;
    }

    /// The last stands for all that were made by calls which are not recorded.
    void add_communicators() {
        std::vector<std::pair<std::uint64_t, recording::Index>> order;
        for (recording::Index index = 1; index < copy_.communicators.size(); ++index) {
            if (copy_.communicators[index].is_used)
                order.emplace_back(copy_.communicators[index].value.id, index);
        }
        std::ranges::sort(order);
        numbers_.assign(copy_.communicators.size(), order.size());
        for (const auto& [id, index] : order) {
            numbers_[index] = queues_.communicators.size();
            queues_.communicators.push_back(translated(copy_.communicators[index].value));
        }
        queues_.communicators.push_back({.id = UINT64_MAX, .name = "an unknown communicator"});
    }

    void add_channels() {
        std::multimap<recording::Index, MessageCounts::Message> latest;
        for (const recording::SentMessage& message : copy_.head.latest_sends)
            latest.emplace(message.channel,
                           MessageCounts::Message{message.number, message.tag, known_size(message.bytes)});
        for (recording::Index index = 1; index < copy_.channels.size(); ++index) {
            const recording::Channel& recorded = copy_.channels[index].value;
            if (!copy_.channels[index].is_used || recorded.peer < 0 || recorded.sent + recorded.received == 0)
                continue;
            MessageCounts& channel = queues_.channels.emplace_back(
                MessageCounts{number_of(recorded.communicator), static_cast<Rank>(recorded.peer),
                              recorded.sent, recorded.received, recorded.sent_tags, recorded.received_tags});
            for (auto [message, end] = latest.equal_range(index); message != end; ++message)
                channel.latest.push_back(message->second);
        }
        std::ranges::sort(queues_.channels, {}, [](const MessageCounts& channel) {
            return std::pair(channel.communicator, channel.peer);
        });
    }

    Operation translated(const Recorded& recorded, bool is_awaited) const {
        const bool is_known = recorded.communicator != 0 || recorded.peer != recording::any;
        return {.queue = recorded.kind == Recorded::Kind::send ? Queue::send : Queue::receive,
                .communicator = number_of(recorded.communicator),
                .peer = is_known ? recorded.peer : Operation::unknown_peer,
                .tag = recorded.tag,
                .bytes = known_size(recorded.bytes),
                // One that is being cancelled needs no other rank.
                .is_matched = recorded.is_matched || recorded.is_cancelled,
                .kind = recorded.kind == Recorded::Kind::probe        ? Operation::Kind::probe
                        : recorded.kind == Recorded::Kind::collective ? Operation::Kind::collective
                                                                      : Operation::Kind::message,
                .awaited = is_awaited ? Operation::Awaited::yes : Operation::Awaited::no,
                .may_finish_early = recorded.may_finish_early,
                .number = recorded.number};
    }

    void add_operations(const std::vector<std::size_t>& calls) {
        std::vector<std::pair<const Recorded*, bool>> pending;
        std::unordered_map<std::uint64_t, bool> is_known_request{{copy_.head.summary.request_null, true}};
        for (const std::size_t call : calls) {
            for (const std::uint64_t handle : copy_.requests[call])
                is_known_request.try_emplace(handle, false);
            if (copy_.calls[call].polled_probe.is_active)
                pending.emplace_back(&copy_.calls[call].polled_probe, true);
        }
        for (const auto& entry : copy_.operations) {
            if (!entry.is_used) continue;
            const auto request = entry.has_key ? is_known_request.find(entry.key) : is_known_request.end();
            if (request != is_known_request.end()) request->second = true;
            if (entry.value.is_active && entry.value.kind != Recorded::Kind::nothing)
                pending.emplace_back(&entry.value,
                                     entry.value.is_blocking || request != is_known_request.end());
        }
        reading_.awaits_more =
            std::ranges::any_of(is_known_request, [](const auto& entry) { return !entry.second; });

        std::ranges::sort(pending, {}, [this](const auto& entry) {
            const Recorded& recorded = *entry.first;
            return std::tuple(number_of(recorded.communicator), recorded.kind, recorded.started);
        });
        for (const auto& [recorded, is_awaited] : pending)
            queues_.operations.push_back(translated(*recorded, is_awaited));
    }

    const RecordingCopy& copy_;
    const RankToRead& rank_;
    QueueReading reading_;
    Queues& queues_ = reading_.queues;
    std::vector<std::uint32_t> numbers_;  ///< In `queues_`, of each of the recorder's communicators.
    std::map<recording::Pointer, std::string> names_;
    std::map<Address, Pool<Frame>::Id> places_;
};

}  // namespace

std::string function_name_at(recording::Pointer name, const ProcessImage& image) {
    constexpr std::size_t longest = 40;
    const std::string bytes = image.read(name, longest);
    return bytes.substr(0, bytes.find('\0'));
}

QueueReading queues_in(const RecordingCopy& copy, const std::vector<std::size_t>& calls,
                       const RankToRead& rank) {
    return QueueBuilder(copy, rank).build(calls);
}

}  // namespace debugger_stop
