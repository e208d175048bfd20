#include "debugger_stop/formats/queues.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/colour.hpp"
#include "debugger_stop/formats/json.hpp"

namespace debugger_stop {
namespace {

/// Probes and the messages inside collectives are not the program's operations.
bool is_listed(const Operation& operation) { return operation.kind == Operation::Kind::message; }

std::string bytes_or(const Operation& operation, std::string_view unknown) {
    return operation.bytes ? std::to_string(*operation.bytes) : std::string(unknown);
}

std::string number_or(std::int32_t number, std::string_view any, std::string_view unknown) {
    return number >= 0 ? std::to_string(number) : std::string(number == Operation::any ? any : unknown);
}

/// By reason and queue.
using Unavailable = std::map<std::string_view, std::array<RankSet, all_queues.size()>>;

Unavailable unavailable_in(const QueueReport& report) {
    Unavailable unavailable;
    for (const RankActivity& look : report.looks) {
        for (std::size_t queue = 0; queue < all_queues.size(); ++queue) {
            if (const std::string& reason = look.queues.obstacles[queue]; !reason.empty())
                unavailable[reason][queue].insert(look.rank);
        }
    }
    return unavailable;
}

std::string unavailable_lines(const QueueReport& report) {
    constexpr std::array nouns{"sends", "receives", "unexpected messages"};
    std::string text;
    for (const auto& [reason, by_queue] : unavailable_in(report)) {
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

RankSet QueueReport::readable_ranks() const {
    RankSet ranks;
    for (const RankActivity& look : looks) {
        if (look.queues.are_readable()) ranks.insert(look.rank);
    }
    return ranks;
}

std::string as_text(const QueueReport& report) {
    constexpr std::string_view columns = "{:>7}  {:<10} {:>7} {:>10} {:>12}";
    std::map<std::string_view, std::string> by_communicator;
    RankSet busy;
    for (const RankActivity& look : report.looks) {
        for (const Operation& operation : look.queues.operations) {
            if (!is_listed(operation)) continue;
            busy.insert(look.rank);
            by_communicator[look.queues.communicator_of(operation).name] +=
                fmt::format(columns, look.rank, name_of(operation.queue),
                            number_or(operation.peer, "any", "?"), number_or(operation.tag, "any", "?"),
                            bytes_or(operation, "?")) +
                (operation.is_matched ? "  under way\n" : "\n");
        }
    }
    std::string text;
    for (const auto& [name, rows] : by_communicator) {
        text += fmt::format("{}\n{}\n{}\n", paint(Colour::bold, printable(name)),
                            paint(Colour::dim, fmt::format(columns, "RANK", "QUEUE", "PEER", "TAG", "BYTES")),
                            rows);
    }
    if (const RankSet idle = report.readable_ranks().without(busy); !idle.empty())
        text += fmt::format("{}: no pending operation was found\n", idle.described());
    return text + unavailable_lines(report);
}

std::string as_json(const QueueReport& report) {
    std::string json = json_opening(report.step, report.missing) + ",\n \"operations\": [";
    const auto separator = [&] { return json.back() == '[' ? "\n  " : ",\n  "; };
    for (const RankActivity& look : report.looks) {
        std::vector<std::string> names;
        for (const Communicator& communicator : look.queues.communicators)
            names.push_back(json_string(communicator.name));
        for (const Operation& operation : look.queues.operations) {
            if (!is_listed(operation)) continue;
            json += fmt::format(
                R"({}{{"rank": {}, "queue": "{}", "communicator": {}, "peer": {}, "tag": {}, "bytes": {}, "matched": {}}})",
                separator(), look.rank, name_of(operation.queue), names.at(operation.communicator),
                number_or(operation.peer, R"("any")", "null"), number_or(operation.tag, R"("any")", "null"),
                bytes_or(operation, "null"), operation.is_matched);
        }
    }
    json += "],\n \"unavailable\": [";
    for (const auto& [reason, by_queue] : unavailable_in(report)) {
        for (std::size_t queue = 0; queue < by_queue.size(); ++queue) {
            if (by_queue[queue].empty()) continue;
            json += fmt::format(R"({}{{"ranks": "{}", "queue": "{}", "reason": {}}})", separator(),
                                by_queue[queue].to_string(), name_of(all_queues[queue]), json_string(reason));
        }
    }
    return json + "]}\n";
}

}  // namespace debugger_stop
