// With SlurmdParameters=contain_spank, task_post_fork and task_exit run in clones that share our memory but
// not our descriptors. So every descriptor is opened in init_post_opt, and slurmstepd's exit closes them.

#include "spank/remote.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <slurm/slurm.h>

#include "spank/coordinator_process.hpp"
#include "spank/helper_process.hpp"
#include "spank/job_environment.hpp"
#include "spank/options.hpp"

namespace debugger_stop::remote {
namespace {

constexpr const char* pmix_timeout = "SLURM_PMIX_TIMEOUT";

bool requested = false;
bool is_best_effort = false;
bool records_mpi = false;
bool set_pmix_timeout = false;
stepd::Setup setup;
HelperProcess helper;
std::uint32_t tasks_forked = 0;
std::uint32_t tasks_exited = 0;

/// Memory that the tasks share. They are forked before it is set, and read it after Slurm releases them.
bool* tasks_are_seized = nullptr;

bool has_variable(spank_t spank, const char* name) {
    char first = '\0';
    return spank_getenv(spank, name, &first, 1) != ESPANK_ENV_NOEXIST;
}

/// slurm_error would repeat this on the user's terminal for every node; srun names the nodes in one line.
void log_failure(const char* problem) {
    if (*problem == '\0') return;
    slurm_info("debugger-stop: step %u.%u failed: %s", setup.step.job, setup.step.step, problem);
}

void describe_step(spank_t spank) {
    spank_get_item(spank, S_JOB_UID, &setup.uid);
    spank_get_item(spank, S_JOB_GID, &setup.gid);
    spank_get_item(spank, S_JOB_ID, &setup.step.job);
    spank_get_item(spank, S_JOB_STEPID, &setup.step.step);
    spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &setup.task_count);
    // The first is in slurmstepd's own environment, and slurmd sets the second over whatever the user sent.
    if (const char* node = std::getenv("SLURMD_NODENAME"))
        std::strncpy(setup.node.data(), node, sizeof setup.node - 1);
    spank_getenv(spank, "SLURM_SRUN_COMM_HOST", setup.srun_address.data(), sizeof setup.srun_address);
    spank_getenv(spank, Contact::variable, reinterpret_cast<char*>(&setup.contact), sizeof setup.contact);
    spank_unsetenv(spank, Contact::variable);
}

/// An srun that a rank starts must not inherit them, in our variables or in those that Slurm carries them in.
void hide_options(spank_t spank) {
    for (const OptionSpec& spec : option_specs) {
        spank_unsetenv(spank, carrier_of(spec).data());
        spank_unsetenv(spank, spec.variable);
    }
}

}  // namespace

void init(spank_t spank) {
    register_options(spank, nullptr);  // Slurm passes them here, and complains unless they are known.
}

void init_post_opt(spank_t spank, const Site& site) {
    if (!has_variable(spank, Contact::variable)) return;
    describe_step(spank);
    if (setup.step.step > SLURM_MAX_NORMAL_STEP_ID) return;
    requested = true;
    is_best_effort = setup.contact.is_best_effort();
    records_mpi = setup.contact.records_mpi == 'y';
    slurm_info("debugger-stop: tracing %u tasks of step %u.%u for uid %u", setup.task_count, setup.step.job,
               setup.step.step, setup.uid);
    if (site.unknown_argument != nullptr)
        slurm_info("debugger-stop: unknown argument '%s'", site.unknown_argument);

    hide_options(spank);
    // Slurm's PMIx server reads this next. By default it gives up on a stopped rank after 300 s.
    set_pmix_timeout = setup.contact.may_stop_ranks == 'y' &&
                       spank_setenv(spank, pmix_timeout, "31536000", 0) == ESPANK_SUCCESS;

    void* shared = mmap(nullptr, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) return log_failure("out of memory");
    tasks_are_seized = static_cast<bool*>(shared);

    gid_t* groups = nullptr;
    int group_count = 0;
    spank_get_item(spank, S_JOB_SUPPLEMENTARY_GIDS, &groups, &group_count);
    setup.group_count = group_count;
    helper.start(installed_path(HELPER_PATH).data(), setup, groups);
    explicit_bzero(&setup.contact, sizeof setup.contact);
}

void task_init_privileged() {
    if (requested) helper.forget();  // Only slurmstepd may give the helper a pid.
}

void task_post_fork(spank_t spank) {
    if (tasks_are_seized == nullptr) return;
    pid_t pid = 0;
    spank_get_item(spank, S_TASK_PID, &pid);
    helper.hand_over(pid);
    if (++tasks_forked < setup.task_count) return;
    *tasks_are_seized = helper.await_seizure();
    log_failure(helper.problem());
}

void task_init(spank_t spank, const Site& site) {
    // Yama's scope 1 admits only ancestors as debuggers. This leaves the usual check of the user in force.
    if (requested || site.attach_all_steps) prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (!requested) {
        const OptionValues options = options_of_script(spank);
        if (options.asks_for_anything()) start_coordinator(spank, site);
        if (options.has(Option::mpi)) preload_recorder(spank);
        return;
    }
    if (records_mpi) preload_recorder(spank);
    if (!is_best_effort && (tasks_are_seized == nullptr || !*tasks_are_seized)) _exit(EXIT_FAILURE);
    if (set_pmix_timeout) spank_unsetenv(spank, pmix_timeout);
}

void task_exit(spank_t spank) {
    if (tasks_are_seized == nullptr || !*tasks_are_seized) return;
    stepd::TaskExit exit;
    spank_get_item(spank, S_TASK_PID, &exit.pid);
    spank_get_item(spank, S_TASK_EXIT_STATUS, &exit.status);
    helper.tell(exit);
    if (++tasks_exited < setup.task_count) return;
    helper.await_exit();
    log_failure(helper.problem());
}

}  // namespace debugger_stop::remote
