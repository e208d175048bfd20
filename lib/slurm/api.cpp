#include "debugger_stop/slurm/api.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <span>

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurmdb.h>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"

// Every Slurm from 22.05 to 26.05 exports these, but its installed headers leave them out.
extern "C" {
extern slurm_conf_t slurm_conf;
char* slurm_conf_get_address(const char* node_name);
char* slurm_xstrdup(const char* text);
void slurm_xfree(void** pointer);

// Set in an srun that works on another cluster.
#pragma weak working_cluster_rec

// For srun's parsed options, which no other program has.
[[gnu::weak, gnu::visibility("default")]] extern char opt;
[[gnu::weak, gnu::visibility("default")]] bool slurm_option_isset(void* options, const char* name);
}

namespace debugger_stop::slurm {
namespace {

// hostlist_t was a pointer until 23.11, and is the struct itself since.
using Hostlist = std::unique_ptr<std::remove_pointer_t<hostlist_t>, decltype(&slurm_hostlist_destroy)>;

Hostlist make_hostlist(const char* list) { return {slurm_hostlist_create(list), &slurm_hostlist_destroy}; }

/// Without SHOW_LOCAL, each call would first load the federation.
constexpr std::uint16_t shown = SHOW_ALL | SHOW_LOCAL;

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

std::optional<std::uint32_t> if_set(std::uint32_t value) {
    return value != NO_VAL ? std::optional(value) : std::nullopt;
}

slurm_step_id_t make_step_id(std::uint32_t job, std::uint32_t step = NO_VAL,
                             std::uint32_t component = NO_VAL) {
    slurm_step_id_t id{};
    id.job_id = job;
    id.step_id = step;
    id.step_het_comp = component;
    return id;
}

std::uint32_t id_of(const slurm_job_info_t& job) {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(25, 11, 0)
    return job.step_id.job_id;
#else
    return job.job_id;
#endif
}

/// False if there is no such job. Any other failure throws.
bool answered(int result) {
    if (result == SLURM_SUCCESS || errno == ESLURM_INVALID_JOB_ID || errno == ESLURM_ALREADY_DONE)
        return result == SLURM_SUCCESS;
    throw Error("cannot ask Slurm's controller: {}", slurm_strerror(errno));
}

Job::State state_of(const slurm_job_info_t& job) {
    switch (job.job_state & JOB_STATE_BASE) {
        case JOB_PENDING: return Job::State::pending;
        case JOB_RUNNING: return Job::State::running;
        case JOB_SUSPENDED: return Job::State::suspended;
        default: return Job::State::ended;
    }
}

std::vector<Job> to_jobs(int result, job_info_msg_t* reply) {
    if (!answered(result)) return {};
    std::vector<Job> jobs;
    for (const slurm_job_info_t& job : std::span(reply->job_array, reply->record_count)) {
        const bool is_component = job.het_job_id != 0;
        jobs.push_back({id_of(job), is_component ? job.het_job_id : id_of(job),
                        if_set(is_component ? job.het_job_offset : NO_VAL), job.array_job_id,
                        if_set(job.array_task_id), job.user_id, state_of(job), text_of(job.nodes),
                        text_of(job.batch_host), job.start_time, job.end_time, job.suspend_time,
                        job.restart_cnt, text_of(job.name)});
#ifdef STEPMGR_ENABLED
        jobs.back().batch_node_keeps_steps = (job.bitflags & STEPMGR_ENABLED) != 0;
#endif
    }
    slurm_free_job_info_msg(reply);
    std::ranges::sort(jobs, {}, [](const Job& job) { return std::pair(job.leader, job.het_group); });
    return jobs;
}

}  // namespace

std::string fold_hosts(const std::vector<std::string>& hosts) {
    const Hostlist list = make_hostlist(nullptr);
    std::size_t longest = 16;
    for (const std::string& host : hosts) {
        slurm_hostlist_push_host(list.get(), host.c_str());
        longest += host.size() + 3;
    }
    slurm_hostlist_uniq(list.get());
    std::string folded(longest, '\0');
    slurm_hostlist_ranged_string(list.get(), folded.size(), folded.data());
    return folded.erase(folded.find('\0'));
}

std::vector<std::string> expand_hosts(const std::string& list) {
    const Hostlist parsed = make_hostlist(list.c_str());
    if (!parsed) throw Error("{} is not a list of nodes; write one such as n[1-4],gpu7", in_quotes(list));
    std::vector<std::string> hosts;
    while (char* host = slurm_hostlist_shift(parsed.get())) {
        hosts.emplace_back(host);
        std::free(host);
    }
    return hosts;
}

std::optional<std::string> node_address(const std::string& node) {
    void* address = slurm_conf_get_address(node.c_str());
    if (address == nullptr) return std::nullopt;
    std::string copy = static_cast<const char*>(address);
    slurm_xfree(&address);
    return copy;
}

std::optional<PortRange> srun_port_range() {
    const std::uint16_t* ports = slurm_conf.srun_port_range;
    return ports != nullptr ? std::optional(PortRange{ports[0], ports[1]}) : std::nullopt;
}

bool uses_ipv6() {
#ifdef CONF_FLAG_IPV6_ENABLED
    return (slurm_conf.conf_flags & CONF_FLAG_IPV6_ENABLED) != 0;
#else
    return (slurm_conf.conf_flags & CTL_CONF_IPV6_ENABLED) != 0;
#endif
}

std::string cluster_name() {
    const bool is_remote = &working_cluster_rec != nullptr && working_cluster_rec != nullptr;
    return text_of(is_remote ? working_cluster_rec->name : slurm_conf.cluster_name);
}

bool steps_take_a_vni() {
    return SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 2, 1) &&
           text_of(slurm_conf.switch_type).ends_with("hpe_slingshot");
}

bool signal_step(StepId step, int signal) {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(25, 11, 0)
    slurm_step_id_t id = make_step_id(step.job, step.step);
    // Through the controller of 25.11 to 26.05.3, it would cancel the whole of a heterogeneous job.
    if (signal == SIGKILL) return answered(slurm_signal_job_step(&id, signal));
    return answered(slurm_kill_job_step(&id, signal, 0));
#elif SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0)
    return answered(slurm_kill_job_step(step.job, step.step, signal, 0));
#else
    return answered(slurm_kill_job_step(step.job, step.step, signal));
#endif
}

std::vector<Job> load_jobs(std::uint32_t id) {
    job_info_msg_t* reply = nullptr;
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
    const int result = slurm_load_job(&reply, make_step_id(id), shown);
#else
    const int result = slurm_load_job(&reply, id, shown);
#endif
    return to_jobs(result, reply);
}

std::vector<Job> load_jobs_of(uid_t owner) {
    job_info_msg_t* reply = nullptr;
    const int result = slurm_load_job_user(&reply, owner, shown);
    return to_jobs(result, reply);
}

Job load_job(std::uint32_t id) {
    for (Job& job : load_jobs(id)) {
        if (job.id == id) return job;
    }
    throw Error("Slurm knows no job {}", id);
}

static_assert(StepId::batch == SLURM_BATCH_SCRIPT && StepId::interactive == SLURM_INTERACTIVE_STEP &&
              StepId::external == SLURM_EXTERN_CONT);

std::vector<Step> load_steps(std::uint32_t job) {
    job_step_info_response_msg_t* reply = nullptr;
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(25, 11, 0)
    slurm_step_id_t all = make_step_id(job);
    if (!answered(slurm_get_job_steps(&all, &reply, shown))) return {};
#else
    if (!answered(slurm_get_job_steps(0, job, NO_VAL, &reply, shown))) return {};
#endif
    std::vector<Step> steps;
    for (const job_step_info_t& step : std::span(reply->job_steps, reply->job_step_count)) {
        const slurm_step_id_t& id = step.step_id;
        // The id of an array also finds the steps of its other tasks.
        if (id.job_id != job || id.step_id == SLURM_PENDING_STEP) continue;
        if (step.state == JOB_PENDING) continue;  // Since 26.05 it has its number already.
        steps.push_back({{job, id.step_id},
                         if_set(id.step_het_comp),
                         text_of(step.name),
                         text_of(step.nodes),
                         step.num_tasks,
                         text_of(step.srun_host),
                         static_cast<pid_t>(step.srun_pid),
                         step.start_time});
        if (step.time_limit < NO_VAL)
            steps.back().end_time = std::time(nullptr) - step.run_time + step.time_limit * std::time_t{60};
    }
    slurm_free_job_step_info_response_msg(reply);
    std::ranges::sort(steps, {},
                      [](const Step& step) { return std::pair(step.id.step, step.het_component); });
    return steps;
}

bool node_answers(const std::string& node, StepId step) {
    slurm_step_id_t id = make_step_id(step.job, step.step);
    std::string nodes = node;
    job_step_pids_response_msg_t* reply = nullptr;
    const bool has_answered = slurm_job_step_get_pids(&id, nodes.data(), &reply) == SLURM_SUCCESS;
    if (has_answered) slurm_job_step_pids_response_msg_free(reply);
    return has_answered;
}

std::vector<NodeTasks> load_layout(const Step& step) {
    slurm_step_id_t id = make_step_id(step.id.job, step.id.step, step.het_component.value_or(NO_VAL));
    const std::unique_ptr<slurm_step_layout_t, decltype(&slurm_job_step_layout_free)> layout(
        slurm_job_step_layout_get(&id), slurm_job_step_layout_free);
    if (!answered(layout ? SLURM_SUCCESS : SLURM_ERROR))
        throw Error("step {} has just ended", to_string(step.id));

    std::vector<NodeTasks> nodes;
    for (std::string& node : expand_hosts(layout->node_list)) {
        const std::span tasks(layout->tids[nodes.size()], layout->tasks[nodes.size()]);
        nodes.push_back({std::move(node)});
        for (const std::uint32_t task : tasks) nodes.back().tasks.push_back(Task{task});
    }
    return nodes;
}

bool has_failed_since(std::string node, std::time_t time) {
    // The controller would log the question as a security violation.
    if ((slurm_conf.private_data & PRIVATE_DATA_NODES) != 0) return false;

    node_info_msg_t* reply = nullptr;
    if (!answered(slurm_load_node_single(&reply, node.data(), shown))) return false;
    const bool has_failed =
        std::ranges::any_of(std::span(reply->node_array, reply->record_count), [&](const node_info_t& info) {
            return (info.node_state & NODE_STATE_BASE) == NODE_STATE_DOWN || info.boot_time > time;
        });
    slurm_free_node_info_msg(reply);
    return has_failed;
}

bool srun_is_asynchronous() {
    constexpr bool has_the_option = SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0);
    return has_the_option && &opt != nullptr && slurm_option_isset(&opt, "async");
}

bool srun_tests_debugging() { return &opt != nullptr && slurm_option_isset(&opt, "debugger-test"); }

/// From 26.05, --ignore-signals can turn SIGTERM off. Before it, each RPC that srun sends discards a pending
/// SIGPIPE.
int signal_that_ends_a_step() {
    return SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0) ? SIGPIPE : SIGTERM;
}

void initialize() { slurm_init(nullptr); }

char* duplicate_for_slurm(const char* text) { return slurm_xstrdup(text); }

}  // namespace debugger_stop::slurm
