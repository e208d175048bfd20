// Usage: worker compute | messages | threads | crash. A fixed amount of one kind of work.
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static volatile double sink;

static void ignore(int signal) { (void)signal; }

static void* signal_self(void* unused) {
    raise(SIGUSR1);
    return unused;
}

int main(int argc, char** argv) {
    const char* kind = argv[1];
    if (strcmp(kind, "crash") == 0) raise(SIGSEGV);
    MPI_Init(&argc, &argv);
    const double start = MPI_Wtime();
    for (long i = 0; kind[0] == 'c' && i < 600000000; ++i) sink = sink * 0.5 + 1;
    for (long i = 0; kind[0] == 'm' && i < 100000; ++i) MPI_Barrier(MPI_COMM_WORLD);
    signal(SIGUSR1, ignore);
    for (long i = 0; kind[0] == 't' && i < 5000; ++i) {
        pthread_t thread;
        pthread_create(&thread, NULL, signal_self, NULL);
        pthread_join(thread, NULL);
    }
    printf("%f\n", 1000 * (MPI_Wtime() - start));
    MPI_Finalize();
    return 0;
}
