// Preloaded into the srun of a side step in a heterogeneous job. Slurm 25.11 to 26.05.3 cancels such a job
// when its controller is asked to kill one of its steps. srun asks that by itself when a node is slow, and
// when it is killed. With this library it tells the nodes instead.

#include <cstdlib>
#include <cstring>

#include <slurm/slurm.h>

// A site's srun may be a script, whose shell lacks it.
#pragma weak slurm_signal_job_step

namespace {

/// The step's tasks get the LD_PRELOAD that the user has set, which is all that comes before this library.
[[gnu::constructor]] void leave_the_environment() {
    char* list = std::getenv("LD_PRELOAD");
    if (list == nullptr || &slurm_signal_job_step == nullptr) return;
    char* separator = std::strrchr(list, ':');
    if (std::strstr(separator != nullptr ? separator : list, "/libspare-the-job.so") == nullptr) return;
    if (separator == nullptr) return void(unsetenv("LD_PRELOAD"));
    *separator = '\0';
}

}  // namespace

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(25, 11, 0)
int slurm_kill_job_step(slurm_step_id_t* step_id, uint16_t signal, uint16_t /*flags*/) {
    return slurm_signal_job_step(step_id, signal);
}
#elif SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0)
int slurm_kill_job_step(uint32_t job_id, uint32_t step_id, uint16_t signal, uint16_t /*flags*/) {
    return slurm_signal_job_step(job_id, step_id, signal);
}
#else
int slurm_kill_job_step(uint32_t job_id, uint32_t step_id, uint16_t signal) {
    return slurm_signal_job_step(job_id, step_id, signal);
}
#endif
