#include "spank/starter/report_saver.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/saved.hpp"
#include "debugger_stop/model/cores.hpp"
#include "spank/starter/host.hpp"
#include "spank/starter/output_path.hpp"

namespace debugger_stop {
namespace {

/// A job may hang and recover all week.
constexpr unsigned most_hang_snapshots = 10;

}  // namespace

void ReportSaver::check_options() const {
    if (!settings_.report_folder) return;
    const std::string wanted = expand_output_path(*settings_.report_folder, table_.step);
    std::error_code error;
    std::filesystem::path existing = std::filesystem::absolute(wanted, error);
    while (!exists(existing, error) && existing.has_relative_path()) existing = existing.parent_path();
    if (access((existing / ".").c_str(), W_OK) != 0)
        host::complain(fmt::format("--debugger-report: no report can be saved in {}: {}", in_quotes(wanted),
                                   std::strerror(errno)));

    const RankSet cores = settings_.cores ? CoreChoice::parse(*settings_.cores).ranks : RankSet();
    if (const auto problem = check_choice("--debugger-cores", cores, table_.entries.size()))
        host::complain(*problem);
}

void ReportSaver::save(Snapshot report, std::string_view kind, bool may_have_cores, OnDone on_done) {
    if (!settings_.report_folder) return on_done(false);
    if (report.crashes.empty() && ++count_ > most_hang_snapshots) {
        host::report({fmt::format("this report is not saved, because {} have been", most_hang_snapshots)});
        return on_done(false);
    }

    for (Rank rank = 0; rank < table_.entries.size(); ++rank) {
        const ProcessTable::Entry& entry = table_.entries[rank];
        if (!entry.node->empty() && entry.state != ProcessState::exited)
            report.processes.push_back({{rank}, entry.pid, entry.state, *entry.executable});
    }
    std::erase_if(report.placements, [](const Placement& placement) { return placement.node.empty(); });
    report.starter_host = table_.starter_host;
    report.starter_pid = table_.starter_pid;
    report.activities = {};

    const std::string folder = fmt::format(
        "{}/{}-{}", expand_output_path(*settings_.report_folder, table_.step), table_.name(), kind);
    queue_.push_back({{"snapshot", table_.name(), "--of-a-report", "--output=" + folder},
                      to_saved(report),
                      std::move(on_done)});
    if (settings_.cores && may_have_cores) queue_.back().arguments.push_back("--cores=" + *settings_.cores);
    if (queue_.size() == 1) start_next();
}

void ReportSaver::start_next() {
    if (queue_.empty()) return;
    sdebug_.start_with_input(queue_.front().arguments, queue_.front().text,
                             std::bind_front(&ReportSaver::finish, this));
    if (!sdebug_.is_running()) return finish({});
    // After SIGTERM it saves what it has. One that is stuck on its disk must not hold the ranks.
    deadline_.after(saving_timeout, [this] {
        sdebug_.signal(SIGTERM);
        deadline_.after(std::chrono::seconds(10), [this] { sdebug_.await({}); });
    });
}

void ReportSaver::finish(const std::vector<std::string>& output) {
    constexpr std::string_view prefix = "sdebug: ";
    deadline_.cancel();
    std::vector<std::string> lines;
    lines.reserve(output.size() + 1);
    for (const std::string& line : output)
        lines.push_back(line.substr(line.starts_with(prefix) ? prefix.size() : 0));
    const bool is_saved =
        std::ranges::any_of(output, [](const std::string& line) { return line.starts_with("saved in "); });
    if (!is_saved) lines.emplace_back("this report has not been saved");
    host::report(lines);

    const OnDone on_done = std::move(queue_.front().on_done);
    queue_.pop_front();
    start_next();
    on_done(is_saved);
}

void ReportSaver::flush() {
    while (sdebug_.is_running()) sdebug_.await(std::chrono::minutes(1));
}

}  // namespace debugger_stop
