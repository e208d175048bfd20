// A SPANK plugin of the sandbox's, which holds the tasks of a PMIx step until every node has forked its own.
//
// While slurmstepd forks, all its threads have the user's effective uid. If a faster node's PMIx connects to
// it then, munge refuses it the credential, which is for root ("Munge decode failed"), and MPI_Init never
// returns.

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include <slurm/spank.h>

SPANK_PLUGIN(launch_barrier, 1)

// It runs as root, before the tasks are released.
int slurm_spank_task_post_fork(spank_t spank, int argc, char** argv) {
    (void)argc, (void)argv;
    char text[64];
    if (spank_getenv(spank, "SLURM_PMIX_MAPPING_SERV", text, sizeof text) == ESPANK_ENV_NOEXIST) return 0;

    uint32_t job = 0, step = 0, node = 0, nodes = 0;
    spank_get_item(spank, S_JOB_ID, &job);
    spank_get_item(spank, S_JOB_STEPID, &step);
    spank_get_item(spank, S_JOB_NODEID, &node);
    spank_get_item(spank, S_JOB_NNODES, &nodes);

    const char* const marker = "/opt/sandbox/state/forked-%u.%u-%u";
    snprintf(text, sizeof text, marker, job, step, node);
    if (mkdir(text, 0700) != 0) return 0;  // This node's first task has waited already.

    int milliseconds_left = 20000;  // A test may have killed a node.
    for (uint32_t other = 0; other < nodes; ++other) {
        snprintf(text, sizeof text, marker, job, step, other);
        while (access(text, F_OK) != 0 && milliseconds_left-- > 0) usleep(1000);
    }
    return 0;
}
