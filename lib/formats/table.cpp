#include "debugger_stop/formats/table.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/colour.hpp"
#include "debugger_stop/formats/json.hpp"

namespace debugger_stop {
namespace {

Colour colour_of(ProcessState state) {
    switch (state) {
        case ProcessState::running: return Colour::green;
        case ProcessState::stopped: return Colour::yellow;
        case ProcessState::traced: return Colour::cyan;
        case ProcessState::crashed: return Colour::red;
        default: return Colour::dim;
    }
}

/// Each process, and each rank that has exited, in order and with its node.
void visit_rows(const Snapshot& snapshot,
                const std::function<void(const ProcessInfo&, const std::string&)>& visit) {
    std::map<Rank, const std::string*> node_from;
    for (const auto& [node, ranks] : snapshot.placements) {
        for (const RankSet::Range range : ranks.ranges()) node_from[range.first] = &node;
    }
    std::vector<ProcessInfo> exited;
    for (const Rank rank : snapshot.exited.to_vector()) exited.push_back({{rank}, 0, ProcessState::exited});
    std::vector<std::reference_wrapper<const ProcessInfo>> rows;
    std::ranges::merge(snapshot.processes, exited, std::back_inserter(rows),
                       [](const ProcessInfo& a, const ProcessInfo& b) { return a.member < b.member; });
    for (const ProcessInfo& row : rows)
        visit(row, *std::prev(node_from.upper_bound(row.member.rank))->second);
}

}  // namespace

const std::string& TableJson::Escaper::operator()(std::string_view name) {
    if (name != plain) escaped = json_string(plain = name);
    return escaped;
}

TableJson::TableJson(std::string_view step, std::string_view starter_host, pid_t starter_pid, Write write)
    : write_(std::move(write)),
      text_(fmt::format(R"({{"version": 1, "step": "{}", "starter": {{"host": {}, "pid": {}}}, "ranks": [)",
                        step, json_string(starter_host), starter_pid)) {}

void TableJson::add(Member member, std::string_view node, pid_t pid, std::string_view executable,
                    ProcessState state) {
    text_ += fmt::format(R"({}{{"rank": {}, {}"node": {}, "pid": {}, "executable": {}, "state": "{}"}})",
                         std::exchange(separator_, ",\n "), member.rank,
                         member.worker ? fmt::format(R"("worker": {}, )", *member.worker) : "", node_(node),
                         pid != 0 ? std::to_string(pid) : "null",
                         executable.empty() ? "null" : executable_(executable), name_of(state));
    if (text_.size() > 65536) write_(std::exchange(text_, {}));
}

void TableJson::finish(const Missing* missing) {
    write_(fmt::format("{}]{}}}\n", text_,
                       missing != nullptr ? R"(, "missing": )" + to_text(to_json(*missing)) : ""));
}

std::string ranks_text(const Snapshot& snapshot) {
    std::size_t node_width = 4;
    for (const Placement& placement : snapshot.placements)
        node_width = std::max(node_width, placement.node.size());
    std::string rows;
    visit_rows(snapshot, [&](const ProcessInfo& row, const std::string& node) {
        rows += fmt::format("{:>7}  {:<{}} {:>8}  {} {}\n", to_string(row.member), node, node_width,
                            row.pid != 0 ? std::to_string(row.pid) : "-",
                            paint(colour_of(row.state), fmt::format("{:<8}", name_of(row.state))),
                            !row.executable.empty()             ? printable(row.executable)
                            : row.state == ProcessState::exited ? "-"
                                                                : "(unreadable)");
    });
    const std::string heading =
        fmt::format("{:>7}  {:<{}} {:>8}  {:<8} EXECUTABLE", "RANK", "NODE", node_width, "PID", "STATE");
    return rows.empty() ? "" : paint(Colour::bold, heading) + '\n' + rows;
}

void write_ranks_json(const Snapshot& snapshot, TableJson::Write write) {
    TableJson json(snapshot.name(), snapshot.starter_host, snapshot.starter_pid, std::move(write));
    visit_rows(snapshot, [&](const ProcessInfo& row, const std::string& node) {
        json.add(row.member, node, row.pid, row.executable, row.state);
    });
    json.finish(&snapshot.missing);
}

}  // namespace debugger_stop
