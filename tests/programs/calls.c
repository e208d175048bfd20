// Usage: calls PENDING. Prints the nanoseconds that one MPI call takes, among that many pending receives.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
    enum { rounds = 1000000, calls_a_round = 3 };
    const long pending = strtol(argv[1], NULL, 10);
    int in = 0;
    int out = 0;
    MPI_Comm idle;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_SELF, &idle);
    for (int i = 0; i < pending; ++i) MPI_Irecv(&in, 1, MPI_INT, 0, i, idle, &request);

    const double start = MPI_Wtime();
    for (int i = 0; i < rounds; ++i) {
        MPI_Irecv(&in, 1, MPI_INT, 0, 7, MPI_COMM_WORLD, &request);
        MPI_Send(&out, 1, MPI_INT, 0, 7, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    printf("%f\n", 1e9 * (MPI_Wtime() - start) / rounds / calls_a_round);
    return MPI_Finalize();
}
