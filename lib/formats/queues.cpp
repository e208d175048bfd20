#include "debugger_stop/formats/queues.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/colour.hpp"
#include "debugger_stop/formats/json.hpp"
#include "debugger_stop/model/python.hpp"
#include "waits.hpp"

namespace debugger_stop {
namespace {

/// Collectives are listed apart, and the messages inside them not at all. Without the recorder, only the
/// stack tells that a probe is not a stale one.
bool is_listed(const RankActivity& activity, const Operation& operation) {
    return operation.kind == Operation::Kind::message ||
           (operation.kind == Operation::Kind::probe &&
            (activity.queues.are_recorded || activity.call.ends_with("robe")));
}

/// Null unless the operation is a collective that is remembered.
const CollectiveCall* collective_of(const RankActivity& activity, const Operation& operation) {
    return operation.kind == Operation::Kind::collective
               ? activity.queues.communicator_of(operation).collective(operation.number)
               : nullptr;
}

/// The Python line that waits for the operation, or has started the collective. Empty if there is none.
std::string place_of(const Snapshot& snapshot, const RankActivity& activity, const Operation& operation) {
    const CollectiveCall* call = collective_of(activity, operation);
    const Frame& place =
        snapshot.activities.places.at(call != nullptr                               ? call->place
                                      : operation.awaited != Operation::Awaited::no ? activity.place
                                                                                    : Pool<Frame>::none);
    return is_python(place) ? short_place(place) : "";
}

/// A communicator's pending collectives. Ranks that have started the same one alike share a line.
class CollectiveLines {
public:
    void add(Rank rank, std::uint64_t number, const CollectiveCall& call, const std::string& place) {
        std::string text = call.function;
        if (!place.empty()) text += fmt::format(" ({})", place);
        if (!call.data.empty()) text += " with " + call.data;
        ranks_[{number, std::move(text)}].insert(rank);
    }

    std::string text() const {
        std::string lines;
        for (const auto& [key, ranks] : ranks_)
            lines += fmt::format("  collective {} is pending in {}: {}\n", key.first, ranks.described(),
                                 printable(key.second));
        return lines;
    }

private:
    std::map<std::pair<std::uint64_t, std::string>, RankSet> ranks_;
};

std::string_view queue_of(const Operation& operation) {
    return operation.kind == Operation::Kind::probe ? "probe" : name_of(operation.queue);
}

/// A peer or a tag.
std::string number_text(std::int32_t number) {
    return number >= 0 ? std::to_string(number) : number == Operation::any ? "any" : "?";
}

Json number_json(std::int32_t number) {
    return number >= 0 ? Json(number) : number == Operation::any ? Json("any") : Json();
}

/// By reason and queue.
using Unavailable = std::map<std::string_view, std::array<RankSet, all_queues.size()>>;

Unavailable unavailable_in(const Snapshot& snapshot) {
    Unavailable unavailable;
    for (const RankActivity& activity : snapshot.activities.ranks) {
        for (std::size_t queue = 0; queue < all_queues.size(); ++queue) {
            if (const std::string& reason = activity.queues.obstacles[queue]; !reason.empty())
                unavailable[reason][queue].insert(activity.rank);
        }
    }
    return unavailable;
}

std::string unavailable_lines(const Snapshot& snapshot) {
    constexpr std::array nouns{"sends", "receives", "unexpected messages"};
    std::string text;
    for (const auto& [reason, by_queue] : unavailable_in(snapshot)) {
        const bool is_all = std::ranges::count(by_queue, by_queue.front()) == std::ssize(by_queue);
        for (std::size_t queue = 0; queue < (is_all ? 1 : by_queue.size()); ++queue) {
            if (by_queue[queue].empty()) continue;
            text += fmt::format("{}: {} are unavailable: {}\n", by_queue[queue].described(),
                                is_all ? "queues" : nouns[queue], printable(reason));
        }
    }
    return text;
}

}  // namespace

RankSet ranks_with_queues(const Snapshot& snapshot) {
    RankSet ranks;
    for (const RankActivity& activity : snapshot.activities.ranks) {
        if (activity.queues.are_readable()) ranks.insert(activity.rank);
    }
    return ranks;
}

std::string visit_queue_rows(const Snapshot& snapshot, const std::function<void(const QueueRow&)>& visit) {
    for (const RankActivity& activity : snapshot.activities.ranks) {
        for (const Operation& operation : activity.queues.operations) {
            const std::string& communicator = activity.queues.communicator_of(operation).name;
            if (const CollectiveCall* call = collective_of(activity, operation)) {
                visit(
                    {activity.rank, Operation::unknown_peer, {communicator, call->function, "", call->data}});
            } else if (is_listed(activity, operation)) {
                visit(
                    {activity.rank,
                     operation.peer,
                     {communicator,
                      fmt::format("{}{}", queue_of(operation), operation.is_matched ? ", under way" : ""),
                      number_text(operation.tag), operation.bytes ? std::to_string(*operation.bytes) : "?"}});
            }
        }
    }
    return unavailable_lines(snapshot);
}

std::string queues_text(const Snapshot& snapshot) {
    constexpr std::string_view columns = "{:>7}  {:<10} {:>7} {:>10} {:>12}";
    std::map<std::string_view, std::pair<std::string, CollectiveLines>> by_communicator;
    RankSet busy;
    for (const RankActivity& activity : snapshot.activities.ranks) {
        for (const Operation& operation : activity.queues.operations) {
            const CollectiveCall* collective = collective_of(activity, operation);
            if (collective == nullptr && !is_listed(activity, operation)) continue;
            busy.insert(activity.rank);
            auto& [rows, collectives] = by_communicator[activity.queues.communicator_of(operation).name];
            const std::string place = place_of(snapshot, activity, operation);
            if (collective != nullptr) {
                collectives.add(activity.rank, operation.number, *collective, place);
                continue;
            }
            rows += fmt::format(columns, activity.rank, queue_of(operation), number_text(operation.peer),
                                number_text(operation.tag),
                                operation.bytes ? std::to_string(*operation.bytes) : "?");
            if (!place.empty()) rows += "  " + printable(place);
            rows += operation.is_matched ? "  under way\n" : "\n";
        }
    }

    const std::string heading =
        paint(Colour::dim, fmt::format(columns, "RANK", "QUEUE", "PEER", "TAG", "BYTES")) + '\n';
    std::string text;
    for (const auto& [name, contents] : by_communicator) {
        const auto& [rows, collectives] = contents;
        text += fmt::format("{}\n{}{}{}\n", paint(Colour::bold, printable(name)), rows.empty() ? "" : heading,
                            rows, collectives.text());
    }
    if (const RankSet idle = ranks_with_queues(snapshot).without(busy); !idle.empty())
        text += fmt::format("{}: no pending operation was found\n", idle.described());
    return text + unavailable_lines(snapshot);
}

std::string queues_json(const Snapshot& snapshot) {
    Json json = json_object(snapshot);
    json["unavailable"] = Json::array();
    for (const auto& [reason, by_queue] : unavailable_in(snapshot)) {
        for (std::size_t queue = 0; queue < by_queue.size(); ++queue) {
            if (by_queue[queue].empty()) continue;
            json["unavailable"].push_back({{"ranks", by_queue[queue].to_string()},
                                           {"queue", name_of(all_queues[queue])},
                                           {"reason", reason}});
        }
    }
    json["collectives"] = Json::array();
    for (const RankActivity& activity : snapshot.activities.ranks) {
        for (const Operation& operation : activity.queues.operations) {
            const CollectiveCall* call = collective_of(activity, operation);
            if (call == nullptr) continue;
            json["collectives"].push_back({{"rank", activity.rank},
                                           {"communicator", activity.queues.communicator_of(operation).name},
                                           {"number", operation.number},
                                           {"call", call->function},
                                           {"data", text_or_null(call->data)},
                                           {"place", text_or_null(place_of(snapshot, activity, operation))}});
        }
    }
    return to_text(json, "operations", [&](const AddItem& add) {
        Json item;  // Each operation has the same keys.
        for (const RankActivity& activity : snapshot.activities.ranks) {
            for (const Operation& operation : activity.queues.operations) {
                if (!is_listed(activity, operation)) continue;
                item["rank"] = activity.rank;
                item["queue"] = queue_of(operation);
                item["communicator"] = activity.queues.communicator_of(operation).name;
                item["peer"] = number_json(operation.peer);
                item["tag"] = number_json(operation.tag);
                item["bytes"] = operation.bytes ? Json(*operation.bytes) : Json();
                item["matched"] = operation.is_matched;
                item["place"] = text_or_null(place_of(snapshot, activity, operation));
                add(item);
            }
        }
    });
}

}  // namespace debugger_stop
