// Usage: member hang | RANK. Each of four or more ranks says who it is. Then RANK crashes; or rank 2 pauses,
// ranks 1 and 3 wait for each other, and the rest wait for them.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank;

// Open MPI calls this while it waits. Ranks that nap leave the processors to other tests.
int sched_yield(void) { return usleep(4000); }

static void wait_for_others(void) {
#ifdef OPEN_MPI
    int number;
    if (rank == 1 || rank == 3) MPI_Recv(&number, 1, MPI_INT, 4 - rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
#endif
    sleep(1000);  // MPICH would spin.
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    char host[64] = "";
    gethostname(host, sizeof host - 1);
    printf("member %d %s %d ready\n", rank, host, getpid());
    fflush(stdout);
    MPI_Barrier(MPI_COMM_WORLD);

    if (strcmp(argv[1], "hang") != 0 && strtol(argv[1], NULL, 10) == rank) abort();
    if (rank == 2) pause();
    wait_for_others();
    return MPI_Finalize();
}
