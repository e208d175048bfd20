// What we ask of Slurm's library. Every difference between Slurm's versions is in api.cpp.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <vector>

#include "debugger_stop/slurm/step_id.hpp"

namespace debugger_stop::slurm {

/// "n[1-3],gpu7", sorted and without repeats.
std::string fold_hosts(const std::vector<std::string>& hosts);

/// The reverse of fold_hosts, in the list's order. Throws if `list` is malformed.
std::vector<std::string> expand_hosts(const std::string& list);

/// The NodeAddr of a NodeName, or nothing for a name that slurm.conf lacks.
std::optional<std::string> node_address(const std::string& node);

struct PortRange {
    std::uint16_t first = 0;
    std::uint16_t last = 0;
};

/// SrunPortRange, if the site has set it.
std::optional<PortRange> srun_port_range();

/// Whether the site's nodes talk IPv6.
bool uses_ipv6();

/// The cluster that the calls below go to. In srun, that may be the one of --clusters.
std::string cluster_name();

/// Whether each step on several nodes takes one of Slingshot's few VNIs, and can be told not to.
bool steps_take_a_vni();

/// Does what scancel --signal does. Returns false if the step has ended; throws on any other failure.
bool signal_step(StepId step, int signal);

/// An allocation: a whole job, or one component of a heterogeneous one.
struct Job {
    enum class State { pending, running, suspended, ended };

    std::uint32_t id = 0;
    std::uint32_t leader = 0;  ///< Its own id, unless it is a later component.
    std::optional<std::uint32_t> het_group;
    std::uint32_t array = 0;
    std::optional<std::uint32_t> array_task;
    uid_t owner = 0;
    State state = State::pending;
    std::string nodes;
    std::string batch_node;
    std::time_t start_time = 0;
    std::time_t end_time = 0;
    std::time_t last_suspended_or_resumed = 0;
    unsigned restarts = 0;
    std::string name;
    bool batch_node_keeps_steps = false;  ///< enable_stepmgr
};

/// The job, with the other components or array tasks that go by its id. Empty if Slurm does not know it.
std::vector<Job> load_jobs(std::uint32_t id);
std::vector<Job> load_jobs_of(uid_t owner);
/// Throws if Slurm does not know it.
Job load_job(std::uint32_t id);

/// A running step, or one component of a heterogeneous one.
struct Step {
    StepId id;
    std::optional<std::uint32_t> het_component;  ///< Set where the components share one allocation.
    std::string name;
    std::string nodes;
    std::uint32_t task_count = 0;
    std::string srun_host;
    pid_t srun_pid = 0;
    std::time_t start_time = 0;
    std::optional<std::time_t> end_time;  ///< If it has a time limit of its own.
};

/// The steps of one allocation, in order.
std::vector<Step> load_steps(std::uint32_t job);

/// Whether the slurmd of a node that has the step answers a question about it.
bool node_answers(const std::string& node, StepId step);

/// Slurm's number for a task. It starts at 0 in each component of a step, so it is not a Rank.
enum class Task : std::uint32_t {};

struct NodeTasks {
    std::string node;
    std::vector<Task> tasks;
};

std::vector<NodeTasks> load_layout(const Step& step);

/// Whether the controller has given the node up, or has seen it boot after that time of its own clock.
/// Never at a site that keeps its nodes private.
bool has_failed_since(std::string node, std::time_t time);

/// In srun: whether it will only submit its step, and exit.
bool srun_is_asynchronous();

/// In srun: whether it has --debugger-test, with which Slurm stops every task at exec.
bool srun_tests_debugging();

/// The signal on which srun is sure to kill its step.
int signal_that_ends_a_step();

/// Reads slurm.conf. srun has done that already; any other program must, before it calls the functions above.
void initialize();

/// A copy that Slurm's xfree can free.
char* duplicate_for_slurm(const char* text);

}  // namespace debugger_stop::slurm
