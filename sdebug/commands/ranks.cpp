#include <algorithm>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/table.hpp"
#include "debugger_stop/model/process_table.hpp"
#include "sdebug/transport/survey.hpp"

namespace debugger_stop {
namespace {

struct RankRow : ProcessInfo {
    std::string node;
};

Colour colour_of(ProcessState state) {
    switch (state) {
        case ProcessState::running: return Colour::green;
        case ProcessState::stopped: return Colour::yellow;
        case ProcessState::traced: return Colour::cyan;
        case ProcessState::crashed: return Colour::red;
        default: return Colour::dim;
    }
}

void print_rows(const std::vector<RankRow>& rows) {
    std::size_t node_width = 4;
    for (const RankRow& row : rows) node_width = std::max(node_width, row.node.size());
    std::string text = paint(Colour::bold, fmt::format("{:>7}  {:<{}} {:>8}  {:<8} EXECUTABLE", "RANK",
                                                       "NODE", node_width, "PID", "STATE")) +
                       "\n";
    for (const RankRow& row : rows) {
        text += fmt::format("{:>7}  {:<{}} {:>8}  {} {}\n", to_string(row.member), row.node, node_width,
                            row.pid != 0 ? std::to_string(row.pid) : "-",
                            paint(colour_of(row.state), fmt::format("{:<8}", name_of(row.state))),
                            !row.executable.empty()             ? printable(row.executable)
                            : row.state == ProcessState::exited ? "-"
                                                                : "(unreadable)");
    }
    print(text);
}

}  // namespace

ExitStatus run_ranks(const Invocation& invocation) {
    const Target target = choose_target(invocation);
    std::vector<RankRow> rows;
    std::vector<Placement> shares;
    const Survey answers = survey(target, invocation.selection, ListRanks{}, invocation.timeout,
                                  [&](const Placement& share, Result result) {
                                      for (ProcessInfo& process : std::get<Listing>(result).processes)
                                          rows.push_back({std::move(process), share.node});
                                      shares.push_back(share);
                                  });
    for (const auto& [node, ranks] : shares) {
        for (const Rank rank : ranks.common(answers.exited).to_vector())
            rows.push_back({{{rank}, 0, ProcessState::exited}, node});
    }
    std::sort(rows.begin(), rows.end(),
              [](const RankRow& a, const RankRow& b) { return a.member < b.member; });

    if (invocation.format == Format::json) {
        const slurm::Step& step = target.parts.front().step;
        TableJson json(target.id, step.srun_host, step.srun_pid, print);
        for (const RankRow& row : rows) json.add(row.member, row.node, row.pid, row.executable, row.state);
        json.finish(missing_json(answers.missing));
    } else if (!rows.empty()) {
        print_rows(rows);
    }
    return conclude(answers.missing, answers.chosen);
}

}  // namespace debugger_stop
