// A site's tool, which counts reductions. It reaches MPI by the profiling name, and for MPI_Bcast by dlsym.

#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

static int reductions;

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm communicator) {
    ++reductions;
    return PMPI_Allreduce(in, out, count, type, op, communicator);
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm communicator) {
    __typeof__(PMPI_Bcast)* next = dlsym(RTLD_NEXT, "PMPI_Bcast");
    return next(buffer, count, type, root, communicator);
}

int MPI_Finalize(void) {
    printf("the tool has seen %d reductions\n", reductions);
    return PMPI_Finalize();
}
