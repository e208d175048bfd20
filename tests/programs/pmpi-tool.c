// A site's tool, which counts reductions. It reaches MPI by the profiling name, and for MPI_Bcast by dlsym.

#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

static int reductions;

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
    ++reductions;
    return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
    int (*next)(void*, int, MPI_Datatype, int, MPI_Comm) = dlsym(RTLD_NEXT, "PMPI_Bcast");
    return next(buffer, count, datatype, root, comm);
}

int MPI_Finalize(void) {
    printf("the tool has seen %d reductions\n", reductions);
    return PMPI_Finalize();
}
