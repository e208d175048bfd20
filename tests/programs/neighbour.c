// Another site's SPANK plugin. Like pyxis, it gives each task a mount namespace of its own; and it starts and
// awaits a child in slurmstepd while our helper is one too.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <slurm/spank.h>

#define PLUGIN(name) SPANK_PLUGIN(name, 1)
PLUGIN(NAME)

int slurm_spank_task_init_privileged(spank_t spank, int argc, char** argv) {
    (void)spank, (void)argc, (void)argv;
    return unshare(CLONE_NEWNS);
}

int slurm_spank_task_post_fork(spank_t spank, int argc, char** argv) {
    (void)spank, (void)argc, (void)argv;
    const pid_t child = fork();
    if (child == 0) _exit(0);
    return waitpid(child, NULL, 0) == child ? 0 : -1;
}

int slurm_spank_task_init(spank_t spank, int argc, char** argv) {
    (void)argc, (void)argv;
    return spank_setenv(spank, plugin_name, "was here", 1);
}
