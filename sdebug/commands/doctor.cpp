#include <algorithm>

#include <nlohmann/json.hpp>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/colour.hpp"
#include "debugger_stop/formats/json.hpp"
#include "debugger_stop/os/file.hpp"
#include "debugger_stop/slurm/side_step.hpp"
#include "debugger_stop/slurm/srun_port.hpp"
#include "sdebug/agent/installation.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/target/target.hpp"
#include "sdebug/transport/agents.hpp"

namespace debugger_stop {
namespace {

using Grade = Finding::Grade;

/// Findings in the order in which they first came, each with the hosts that share it.
class FindingList {
public:
    void add(const std::string& host, const Finding& finding) {
        if (finding.grade > Grade::fault) throw Error("a finding has no grade");
        auto entry = std::ranges::find_if(
            entries_, [&](const Entry& known) { return known.finding.fields() == finding.fields(); });
        if (entry == entries_.end()) entry = entries_.insert(entry, {finding});
        entry->hosts.push_back(host);
    }

    void skip(const std::string& node, const std::string& state) {
        add(node, {"nodes", Grade::note,
                   fmt::format("not checked, because no job can start there now ({})", state)});
        has_skipped_ = true;
    }

    ExitStatus status() const {
        const auto is_fault = [](const Entry& entry) { return entry.finding.grade == Grade::fault; };
        if (std::ranges::any_of(entries_, is_fault)) return ExitStatus::failed;
        return has_skipped_ ? ExitStatus::partly_done : ExitStatus::done;
    }

    void print_as(Format format) const {
        constexpr std::array grades{std::pair("ok", Colour::green), std::pair("note", Colour::yellow),
                                    std::pair("fault", Colour::red)};
        std::string text;
        Json checks = Json::array();
        for (const auto& [finding, hosts] : entries_) {
            const auto [grade, colour] = grades.at(static_cast<std::size_t>(finding.grade));
            const std::string where = slurm::fold_hosts(hosts);
            checks.push_back(
                {{"check", finding.subject}, {"result", grade}, {"hosts", where}, {"text", finding.text}});
            text += fmt::format("{} {:<10} {:<14} {}\n", paint(colour, fmt::format("{:<6}", grade)),
                                printable(finding.subject), where, printable(finding.text));
        }
        print(format == Format::json ? to_text({{"version", 1}, {"checks", checks}}) + '\n' : text);
    }

private:
    struct Entry {
        Finding finding;
        std::vector<std::string> hosts;
    };
    std::vector<Entry> entries_;
    bool has_skipped_ = false;
};

/// What sinfo says of a node.
struct Availability {
    std::string partition;  ///< The default one if the node is in it, and else the first.
    std::string state;

    bool can_take_a_job() const {
        if (state.ends_with('*') || state.ends_with('$')) return false;  // Silent, or in maintenance.
        return state.empty() ||
               std::ranges::any_of(std::array{"idle", "mixed", "completing", "planned"},
                                   [&](const char* word) { return state.starts_with(word); });
    }
};

/// Of all nodes: asked about one alone, Slurm 22.05 calls it allocated when only part of it is.
std::map<std::string, Availability, std::less<>> read_availability() {
    const Transcript sinfo =
        run_to_end({"sinfo", "--noheader", "--Node", "--format=%N %P %T %a"}, environment_for_srun());
    std::map<std::string, Availability, std::less<>> result;
    for (const std::string_view line : split(sinfo.output, "\n")) {
        const auto words = split(line, " ");
        if (words.size() != 4 || words[3] != "up") continue;
        const bool is_default = words[1].ends_with('*');
        if (is_default || !result.contains(words[0]))
            result[std::string(words[0])] = {std::string(is_default ? "" : words[1]), std::string(words[2])};
    }
    return result;
}

/// One job for each partition and state, so that a node that is busy holds up no idle one. A node that sinfo
/// does not show is tried, and srun says what is wrong.
std::vector<Order> in_new_jobs(const std::string& nodes, std::uint16_t port, FindingList& findings) {
    auto availability = read_availability();
    std::map<std::pair<std::string, std::string>, Order> jobs;
    for (const std::string& node : slurm::expand_hosts(nodes)) {
        const Availability& found = availability[node];
        if (!found.can_take_a_job()) {
            findings.skip(node, found.state);
            continue;
        }
        const Order empty{{.partition = found.partition}, {.question = CheckNode{port}}};
        jobs.try_emplace({found.partition, found.state}, empty).first->second.placements.push_back({node});
    }
    std::vector<Order> orders;
    orders.reserve(jobs.size());
    for (auto& [key, job] : jobs) orders.push_back(std::move(job));
    return orders;
}

Order in_job(const slurm::Job& job, const std::string& nodes, std::uint16_t port) {
    Order order{{job}, {.question = CheckNode{port}}};
    for (const std::string& node : slurm::expand_hosts(nodes)) order.placements.push_back({node});
    return order;
}

std::vector<Order> nodes_to_check(const Invocation& invocation, std::uint16_t port, FindingList& findings) {
    const auto name = invocation.step ? invocation.step : current_allocation();
    if (!name)
        return invocation.nodes ? in_new_jobs(*invocation.nodes, port, findings) : std::vector<Order>();
    const std::vector<slurm::Job> jobs = running_allocations(*name);
    if (invocation.nodes) return {in_job(jobs.front(), *invocation.nodes, port)};
    std::vector<Order> orders;
    std::ranges::transform(jobs, std::back_inserter(orders),
                           [&](const slurm::Job& job) { return in_job(job, job.nodes, port); });
    return orders;
}

}  // namespace

ExitStatus run_doctor(const Invocation& invocation) {
    const SrunPort port;
    FindingList findings;
    findings.add(host_name(), check_kernel());
    if (findings.status() == ExitStatus::failed) {  // We could start no program.
        findings.print_as(invocation.format);
        return ExitStatus::failed;
    }
    findings.add(host_name(), check_plugin());
    findings.add(host_name(), check_program("gdb", "sdebug gdb needs it on this host"));
    const std::vector<Order> orders = nodes_to_check(invocation, port.number, findings);
    EventLoop loop;
    const Missing lost =
        Agents(loop, false)
            .ask(orders, invocation.timeout, [&](const Placement& placement, const Answer& answer) {
                for (const Finding& finding : std::get<Findings>(answer.result).findings)
                    findings.add(placement.node, finding);
            });
    for (const Gap& gap : lost.gaps()) {
        findings.add(
            host_name(),
            {"agent", Grade::fault,
             gap.reason +
                 "; see sinfo, and if the node is up, install debugger-stop there under the same prefix"});
    }
    if (orders.empty() && invocation.nodes.value_or("").empty()) {
        findings.add(host_name(),
                     {"nodes", Grade::note, "none was checked; name a job, or give --nodes LIST"});
    }
    findings.print_as(invocation.format);
    return findings.status();
}

}  // namespace debugger_stop
