#include "debugger_stop/formats/queues.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/colour.hpp"
#include "debugger_stop/formats/json.hpp"

namespace debugger_stop {
namespace {

/// Collectives are not listed, nor the messages inside them. Only the recorder is sure of a probe.
bool is_listed(const Queues& queues, const Operation& operation) {
    return operation.kind == Operation::Kind::message ||
           (operation.kind == Operation::Kind::probe && queues.are_recorded);
}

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

std::string queues_text(const Snapshot& snapshot) {
    constexpr std::string_view columns = "{:>7}  {:<10} {:>7} {:>10} {:>12}";
    std::map<std::string_view, std::string> by_communicator;
    RankSet busy;
    for (const RankActivity& activity : snapshot.activities.ranks) {
        for (const Operation& operation : activity.queues.operations) {
            if (!is_listed(activity.queues, operation)) continue;
            busy.insert(activity.rank);
            by_communicator[activity.queues.communicator_of(operation).name] +=
                fmt::format(columns, activity.rank, queue_of(operation), number_text(operation.peer),
                            number_text(operation.tag),
                            operation.bytes ? std::to_string(*operation.bytes) : "?") +
                (operation.is_matched ? "  under way\n" : "\n");
        }
    }
    std::string text;
    for (const auto& [name, rows] : by_communicator) {
        text += fmt::format("{}\n{}\n{}\n", paint(Colour::bold, printable(name)),
                            paint(Colour::dim, fmt::format(columns, "RANK", "QUEUE", "PEER", "TAG", "BYTES")),
                            rows);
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
    return to_text(json, "operations", [&](const AddItem& add) {
        Json item;  // Each operation has the same keys.
        for (const RankActivity& activity : snapshot.activities.ranks) {
            for (const Operation& operation : activity.queues.operations) {
                if (!is_listed(activity.queues, operation)) continue;
                item["rank"] = activity.rank;
                item["queue"] = queue_of(operation);
                item["communicator"] = activity.queues.communicator_of(operation).name;
                item["peer"] = number_json(operation.peer);
                item["tag"] = number_json(operation.tag);
                item["bytes"] = operation.bytes ? Json(*operation.bytes) : Json();
                item["matched"] = operation.is_matched;
                add(item);
            }
        }
    });
}

}  // namespace debugger_stop
