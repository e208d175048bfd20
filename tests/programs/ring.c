// Each rank solves its part, and a running sum goes once round the ring.
#include <mpi.h>
#include <stdio.h>

static int solve(int rank) {
    int part = rank + 1;
    return part;
}

int main(int argc, char** argv) {
    int rank = 0;
    int size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int sum = 0;
    if (rank > 0) MPI_Recv(&sum, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    sum += solve(rank);
    MPI_Send(&sum, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Recv(&sum, 1, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        printf("%d ranks finished with sum %d\n", size, sum);
    }
#ifdef MPICH
    MPI_Barrier(MPI_COMM_WORLD);  // Debian's MPICH can hang in MPI_Finalize over TCP.
#else
    MPI_Finalize();
#endif
    return 0;
}
