#include "spank/starter/barrier.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "debugger_stop/base/error.hpp"

namespace debugger_stop {
namespace {

constexpr auto timeout_in_beats = static_cast<unsigned>(launch_timeout / heartbeat_period);

}  // namespace

Barrier::Barrier(ProcessTable& table, std::size_t rank_count, std::vector<std::string> nodes)
    : table_(table), rank_count_(rank_count), nodes_(std::move(nodes)) {}

Barrier::HelperId Barrier::admit(Hello hello) {
    if (hello.version != starter_protocol_version) {
        throw Error(
            "{} has another release of debugger-stop (protocol {}, and {} here); install the same on all "
            "hosts",
            hello.node, hello.version, starter_protocol_version);
    }
    if (hello.pids.empty() || hello.pids.size() > rank_count_ - tasks_present_) {
        throw Error("the helper on {} has tasks that the step lacks", hello.node);
    }
    tasks_present_ += hello.pids.size();
    beats_without_arrival_ = overdue_beats_ = 0;
    helpers_.push_back({std::move(hello)});
    return helpers_.size() - 1;
}

void Barrier::assign_ranks(std::span<const MPIR_PROCDESC> srun_table,
                           const std::function<std::string(const std::string&)>& address_of) {
    std::unordered_map<std::string_view, std::vector<std::pair<pid_t, Rank>>> tasks_by_host;
    for (Rank rank = 0; rank < srun_table.size(); ++rank) {
        const MPIR_PROCDESC& task = srun_table[rank];
        if (task.host_name != nullptr) tasks_by_host[task.host_name].emplace_back(task.pid, rank);
    }
    for (auto& [host, tasks] : tasks_by_host) std::ranges::sort(tasks);

    std::vector<ProcessTable::Entry> entries(rank_count_);
    for (Helper& helper : helpers_) {
        const std::string* node = table_.intern(helper.hello.node);
        const auto host = tasks_by_host.find(tasks_by_host.contains(*node) ? *node : address_of(*node));
        if (host == tasks_by_host.end()) throw Error("srun has no tasks on {}", *node);
        for (const pid_t pid : std::exchange(helper.hello.pids, {})) {
            const auto task = std::ranges::lower_bound(host->second, std::pair(pid, Rank{0}));
            if (task == host->second.end() || task->first != pid ||
                entries.at(task->second).node != nullptr) {
                throw Error("srun has no task with pid {} on {}", pid, *node);
            }
            const char* as_typed = srun_table[task->second].executable_name;
            entries[task->second] = {node, table_.intern(as_typed != nullptr ? as_typed : ""), pid};
            helper.ranks.push_back(task->second);
        }
    }
    table_.entries = std::move(entries);
}

void Barrier::record(HelperId id, const Report& report) {
    Helper& helper = helpers_.at(id);
    const std::string* node = table_.intern(helper.hello.node);
    if (!helper.has_reported && (helper.ranks.empty() || report.ranks.size() != helper.ranks.size())) {
        throw Error("the helper on {} did not report the ranks that it was given", *node);
    }
    for (const RankReport& news : report.ranks) {
        if (news.rank >= table_.entries.size() || table_.entries[news.rank].node != node) {
            throw Error("the helper on {} reported rank {}, which is not there", *node, news.rank);
        }
        ProcessTable::Entry& entry = table_.entries[news.rank];
        entry.pid = news.pid;
        entry.state = news.state;
        entry.is_awaited = news.is_awaited && news.state != ProcessState::exited;
        if (!news.executable.empty()) entry.executable = table_.intern(news.executable);
    }
    if (!std::exchange(helper.has_reported, true)) ++reported_;
}

void Barrier::beat(bool tasks_are_forked) {
    ++beats_without_arrival_;
    if (tasks_are_forked) ++overdue_beats_;
    for (Helper& helper : helpers_) ++helper.silent_beats;
}

std::vector<std::string> Barrier::absent_nodes() const {
    std::multiset<std::string> absent(nodes_.begin(), nodes_.end());
    for (const Helper& helper : helpers_) absent.extract(helper.hello.node);
    // Components of a heterogeneous job can share a node, and then the list does not tell which is short.
    return absent.empty() ? nodes_ : std::vector(absent.begin(), absent.end());
}

std::vector<std::string> Barrier::nodes_to_inquire_after() const {
    constexpr std::size_t few = 4;
    const bool is_time = beats_without_arrival_ > 0 && beats_without_arrival_ % timeout_in_beats == 0;
    if (!is_time || helpers_.empty() || all_are_present()) return {};
    std::vector<std::string> nodes = absent_nodes();
    const auto turn =
        static_cast<std::ptrdiff_t>(beats_without_arrival_ / timeout_in_beats * few % nodes.size());
    std::ranges::rotate(nodes, nodes.begin() + turn);
    nodes.resize(std::min(nodes.size(), few));
    return nodes;
}

Barrier::Stragglers Barrier::stragglers(bool step_has_ended) const {
    Stragglers result;
    for (const Helper& helper : helpers_) {
        if (helper.is_lost) {
            result.lost.push_back(helper.hello.node);
        } else if (!helper.has_reported && helper.silent_beats > timeout_in_beats) {
            result.silent.push_back(helper.hello.node);
        }
    }
    if (!all_are_present() && (step_has_ended || overdue_beats_ > timeout_in_beats)) {
        result.absent = absent_nodes();
    }
    return result;
}

}  // namespace debugger_stop
