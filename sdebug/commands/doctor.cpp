#include <algorithm>

#include "debugger_stop/file.hpp"
#include "debugger_stop/json_text.hpp"
#include "debugger_stop/srun_port.hpp"
#include "debugger_stop/text.hpp"
#include "sdebug/installation.hpp"
#include "sdebug/survey.hpp"

namespace debugger_stop {
namespace {

using Grade = Finding::Grade;

/// Findings in the order in which they first came, each with the hosts that share it.
class Checkup {
public:
    void add(const std::string& host, const Finding& finding) {
        auto entry = std::ranges::find_if(
            entries_, [&](const Entry& known) { return known.finding.fields() == finding.fields(); });
        if (entry == entries_.end()) entry = entries_.insert(entry, {finding});
        entry->hosts.push_back(host);
    }

    bool has_fault() const {
        return std::ranges::any_of(entries_,
                                   [](const Entry& entry) { return entry.finding.grade == Grade::fault; });
    }

    void print_as(Format format) const {
        constexpr std::array grades{std::pair("ok", Colour::green), std::pair("note", Colour::yellow),
                                    std::pair("fault", Colour::red)};
        std::string text;
        for (const auto& [finding, hosts] : entries_) {
            const auto [grade, colour] = grades.at(static_cast<std::size_t>(finding.grade));
            if (format == Format::json) {
                text += fmt::format(R"({}{{"check": {}, "result": "{}", "hosts": {}, "text": {}}})",
                                    text.empty() ? "\n " : ",\n ", json_string(finding.subject), grade,
                                    json_string(slurm::fold_hosts(hosts)), json_string(finding.text));
            } else {
                text += fmt::format("{} {:<10} {:<14} {}\n", paint(colour, fmt::format("{:<6}", grade)),
                                    printable(finding.subject), slurm::fold_hosts(hosts),
                                    printable(finding.text));
            }
        }
        print(format == Format::json ? fmt::format(R"({{"version": 1, "checks": [{}]}})"
                                                   "\n",
                                                   text)
                                     : text);
    }

private:
    struct Entry {
        Finding finding;
        std::vector<std::string> hosts;
    };
    std::vector<Entry> entries_;
};

Deployment on_nodes(const std::optional<slurm::Job>& job, const std::string& nodes, std::uint16_t port) {
    Deployment deployment{job, {.task = CheckNode{port}}};
    for (const std::string& node : slurm::expand_hosts(nodes)) deployment.nodes.push_back({node});
    return deployment;
}

std::vector<Deployment> nodes_to_check(const Invocation& invocation, std::uint16_t port) {
    const auto name = invocation.step ? invocation.step : current_allocation();
    if (!name)
        return invocation.nodes ? std::vector{on_nodes(std::nullopt, *invocation.nodes, port)}
                                : std::vector<Deployment>();
    const std::vector<slurm::Job> jobs = running_allocations(*name);
    if (invocation.nodes) return {on_nodes(jobs.front(), *invocation.nodes, port)};
    std::vector<Deployment> deployments;
    std::ranges::transform(jobs, std::back_inserter(deployments),
                           [&](const slurm::Job& job) { return on_nodes(job, job.nodes, port); });
    return deployments;
}

}  // namespace

ExitStatus run_doctor(const Invocation& invocation) {
    const SrunPort port;
    const std::vector<Deployment> deployments = nodes_to_check(invocation, port.number);

    Checkup checkup;
    checkup.add(host_name(), check_plugin());
    checkup.add(host_name(), check_program("gdb", "sdebug gdb needs it on this host"));
    const Survey answers =
        survey(deployments, invocation.timeout, [&](const slurm::NodeTasks& share, const Result& result) {
            for (const Finding& finding : std::get<Findings>(result).findings)
                checkup.add(share.node, finding);
        });
    for (const Gap& gap : answers.missing.gaps()) {
        checkup.add(host_name(),
                    {"agent", Grade::fault,
                     gap.reason + "; see sinfo, and install debugger-stop there under the same prefix"});
    }
    if (deployments.empty()) {
        checkup.add(host_name(),
                    {"nodes", Grade::note, "none was checked; name a job, or give --nodes LIST"});
    }
    checkup.print_as(invocation.format);
    return checkup.has_fault() ? ExitStatus::failed : ExitStatus::done;
}

}  // namespace debugger_stop
