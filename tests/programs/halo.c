// Usage: halo CASE. Four or more ranks get into the named kind of trouble, or into something that only looks
// like it. Each prints "ready" before it does. QUEUE_LIBRARY replaces the one that MPI names.

#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
enum { large = 1 << 20 };

static MPI_Status* no_statuses = MPI_STATUSES_IGNORE;  // gcc takes MPICH's constant for an empty array.
static int rank;
static int size;
static int number;
static char outgoing[large];
static char incoming[large];

// Open MPI calls this while it waits. Ranks that nap leave the processors to other tests, unless POLL is set.
int sched_yield(void) { return getenv("POLL") ? (int)syscall(SYS_sched_yield) : usleep(4000); }

static void ready(void) {
    puts("ready");
    fflush(stdout);
}

static void receive_from(int peer, int tag, MPI_Comm communicator) {
    MPI_Recv(&number, 1, MPI_INT, peer, tag, communicator, IGNORE);
}

static void work_until_told(void) {
    while (access("finish", F_OK) != 0) usleep(20000);
}

static void pair(void) { receive_from(rank ^ 1, 7, WORLD); }

static void ring(void) { MPI_Send(outgoing, large, MPI_BYTE, (rank + 1) % size, 3, WORLD); }

static void tags(void) {
    if (rank == 0) receive_from(1, 7, WORLD);
    if (rank == 1) MPI_Ssend(&number, 1, MPI_INT, 0, 8, WORLD);
    work_until_told();
}

// Rank 0 needs both of two messages, or either; rank 1 needs rank 0; the others are at work.
static void two_requests(int needs_both) {
    MPI_Request requests[2];
    int index;
    if (rank == 0) {
        MPI_Irecv(incoming, 1, MPI_INT, 1, 1, WORLD, &requests[0]);
        MPI_Irecv(incoming + 8, 1, MPI_DOUBLE, 2, 2, WORLD, &requests[1]);
        needs_both ? MPI_Waitall(2, requests, no_statuses) : MPI_Waitany(2, requests, &index, IGNORE);
    }
    if (rank == 1) receive_from(0, 7, WORLD);
    work_until_told();
}
static void waitall(void) { two_requests(1); }
static void waitany(void) { two_requests(0); }

// A receive that a working rank could answer is pending too, but is not what the call waits for.
static void bystander(void) {
    MPI_Request other;
    MPI_Request request;
    if (rank == 1) MPI_Irecv(&number, 1, MPI_INT, 0, 7, WORLD, &request);
    if (rank < 2) MPI_Irecv(incoming, 1, MPI_INT, 2, 5, WORLD, &other);
    if (rank == 0) receive_from(1, 7, WORLD);
    if (rank == 1) MPI_Wait(&request, IGNORE);
    work_until_told();
}

static MPI_Comm halves(void) {
    MPI_Comm half;
    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    MPI_Comm_set_name(half, rank % 2 ? "odd\033[31m" : "even");
    return half;
}

// In the even half both receive. In the odd half one waits in a barrier for one that works.
static void split(void) {
    MPI_Comm half = halves();
    if (rank % 2 == 0) receive_from(rank / 2, 7, half);
    if (rank == 1) MPI_Barrier(half);
    work_until_told();
}

// The sender and the receiver agree on all but the communicator.
static void crossed(void) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    if (rank == 0) receive_from(1, 7, WORLD);
    if (rank == 1) MPI_Ssend(&number, 1, MPI_INT, 0, 7, copy);
    work_until_told();
}

static void wildcard(void) { receive_from(rank == 0 ? MPI_ANY_SOURCE : 0, MPI_ANY_TAG, WORLD); }

static void hope(void) { rank == size - 1 ? work_until_told() : wildcard(); }

static void skip(void) {
    if (rank != 2) MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Barrier(WORLD);
}

static void early(void) {
    if (rank != 2) MPI_Barrier(WORLD);
}

static void unfinished(void) {
    MPI_Request request;
    if (rank == 2) receive_from(0, 7, WORLD);
    MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, IGNORE);
}

// The first message to a rank waits for that rank to accept the connection.
static void connect_all(void) { MPI_Alltoall(outgoing, 1, MPI_BYTE, incoming, 1, MPI_BYTE, WORLD); }

// Rank 0 passes the barrier on from within its receive, once the slow rank has come.
static void relay(void) {
    MPI_Request request;
    connect_all();
    if (rank == 3) work_until_told();
    MPI_Ibarrier(WORLD, &request);
    if (rank == 0) receive_from(2, 7, WORLD);
    MPI_Wait(&request, IGNORE);
    if (rank == 2) MPI_Send(&number, 1, MPI_INT, 0, 7, WORLD);
}

static void add_slowly(void* in, void* out, int* count, MPI_Datatype* type) {
    (void)in, (void)out, (void)count, (void)type;
    work_until_told();
}

// In a ring, each rank has posted its next receive before it computes.
static void reducing(void) {
    MPI_Op sum;
    connect_all();
    MPI_Op_create(add_slowly, 1, &sum);
    MPI_Allreduce(outgoing, incoming, large, MPI_BYTE, sum, WORLD);
}

static void probe(void) {
    MPI_Message message;
    rank % 2 ? MPI_Probe(rank ^ 1, 7, WORLD, IGNORE) : MPI_Mprobe(rank ^ 1, 7, WORLD, &message, IGNORE);
}

static void gone(void) {
    if (rank == 1) _exit(0);
    if (rank == 0) receive_from(1, 7, WORLD);
    work_until_told();
}

static void slow(void) {
    if (rank == 2) work_until_told();
    MPI_Barrier(WORLD);
}

// The sender goes to work with most of its message unsent.
static void transfer(void) {
    MPI_Request request;
    if (rank == 0) {
        MPI_Send(&number, 1, MPI_INT, 1, 0, WORLD);
        MPI_Isend(outgoing, large, MPI_BYTE, 1, 4, WORLD, &request);
    }
    if (rank == 1) {
        receive_from(0, 0, WORLD);
        MPI_Recv(incoming, large, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE);
    }
    work_until_told();
}

// Nothing in the program changes from one turn to the next, and at most moments both ranks of a pair receive.
static void busy(void) {
    for (;;) {
        if (rank % 2) MPI_Send(&number, 1, MPI_INT, rank ^ 1, 7, WORLD);
        if (rank >= 2) MPI_Probe(rank ^ 1, 7, WORLD, IGNORE);
        receive_from(rank ^ 1, 7, WORLD);
        if (rank % 2 == 0) MPI_Send(&number, 1, MPI_INT, rank ^ 1, 7, WORLD);
    }
}

static void* send_when_told(void* unused) {
    work_until_told();
    MPI_Send(&rank, 1, MPI_INT, rank ^ 1, 7, WORLD);
    return unused;
}

static void threaded(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, send_when_told, NULL);
    pair();
    pthread_join(thread, NULL);
}

static void* idle(void* unused) {
    pause();
    return unused;
}

// MPI was told that the second thread will not call it.
static void funneled(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    pair();
}

// Rank 0 is stopped in its receive, so it cannot take the message that is there.
static void stopped(void) {
    connect_all();
    if (rank == 0) pair();
    if (rank == 1) {
        work_until_told();
        MPI_Send(&number, 1, MPI_INT, 0, 7, WORLD);
        receive_from(0, 8, WORLD);
    }
    if (rank == 0) MPI_Send(&number, 1, MPI_INT, 1, 8, WORLD);
}

// One of each kind of operation, and some that must not be listed.
static void variety(void) {
    MPI_Request requests[8];
    MPI_Comm half = halves();
    MPI_Comm bridge;
    MPI_Intercomm_create(half, 0, WORLD, rank % 2 ? size - 2 : size - 1, 99, &bridge);
    MPI_Comm_set_name(bridge, "bridge");
    if (rank == 0) {
        MPI_Recv_init(incoming, 1, MPI_INT, 1, 40, WORLD, &requests[0]);
        MPI_Isend(outgoing, 1, MPI_INT, 0, 41, WORLD, &requests[1]);
        receive_from(0, 41, WORLD);
        MPI_Irecv(incoming, 3, MPI_DOUBLE, MPI_ANY_SOURCE, 1, WORLD, &requests[2]);
        MPI_Irecv(incoming + 64, 5, MPI_INT, 0, MPI_ANY_TAG, half, &requests[3]);
        MPI_Isend(outgoing, large, MPI_BYTE, 0, 3, bridge, &requests[4]);
        MPI_Recv_init(incoming + 128, 1, MPI_SHORT, 3, 4, WORLD, &requests[5]);
        MPI_Start(&requests[5]);
        ready();
        MPI_Waitall(4, &requests[2], no_statuses);
    }
    if (rank == 1) MPI_Send(outgoing, 6, MPI_BYTE, 0, 50, WORLD);
    if (rank == 3) MPI_Issend(outgoing, 2, MPI_INT, 1, 5, half, &requests[0]);
    ready();
    MPI_Barrier(WORLD);
}

// As many receives as the variable RECEIVES says.
static void many(void) {
    const long count = strtol(getenv("RECEIVES"), NULL, 10);
    MPI_Request* requests = calloc(count, sizeof(MPI_Request));
    for (int i = 0; i < count; ++i) MPI_Irecv(incoming + i, 1, MPI_BYTE, rank ^ 1, i, WORLD, &requests[i]);
    ready();
    MPI_Waitall((int)count, requests, no_statuses);
}

int main(int argc, char** argv) {
#define CASE(name)  \
    {               \
        #name, name \
    }
    static const struct {
        const char* name;
        void (*run)(void);
    } cases[] = {CASE(pair),      CASE(ring),       CASE(tags),     CASE(waitall),  CASE(waitany),
                 CASE(bystander), CASE(split),      CASE(crossed),  CASE(wildcard), CASE(hope),
                 CASE(skip),      CASE(unfinished), CASE(probe),    CASE(gone),     CASE(slow),
                 CASE(transfer),  CASE(busy),       CASE(threaded), CASE(funneled), CASE(stopped),
                 CASE(variety),   CASE(many),       CASE(early),    CASE(relay),    CASE(reducing)};
    size_t chosen = 0;
    while (chosen < sizeof cases / sizeof *cases && (argc < 2 || strcmp(argv[1], cases[chosen].name) != 0))
        ++chosen;
    if (chosen == sizeof cases / sizeof *cases) return 2;
    void (*run)(void) = cases[chosen].run;

    char* library = dlsym(RTLD_DEFAULT, "MPIR_dll_name");
    if (getenv("QUEUE_LIBRARY")) snprintf(library, strlen(library), "%s", getenv("QUEUE_LIBRARY"));

    int level;
    MPI_Init_thread(&argc, &argv, run == threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (run != variety && run != many) ready();
    run();
    MPI_Finalize();
}
