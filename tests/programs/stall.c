// Usage: stall CASE. Four or more ranks reduce in a loop, until the file "finish" exists or rank 2 does what
// the case names. A comment marks each line that sdebug should name. Each rank prints "ready" first.

#include <arpa/inet.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
enum { length = 200000 };

static MPI_Status* no_statuses = MPI_STATUSES_IGNORE;  // gcc takes MPICH's constant for an empty array.
static const char* chosen;
static int rank;
static int size;
static double mine[length];
static double sums[length];
static long turn;
static volatile long beats;
static volatile int flag;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static int is(const char* name) { return strcmp(chosen, name) == 0; }

static void forces(void) {
    for (volatile long i = 0; i < 300000000; i++) continue;  // slow
}

static void* hold_mutex(void* unused) {
    pthread_setname_np(pthread_self(), "holder");
    pthread_mutex_lock(&mutex);
    flag = 1;
    for (;;) pause();
    return unused;
}

static void* beat(void* unused) {
    for (;; usleep(10000)) dprintf(STDOUT_FILENO, "beat %ld\n", ++beats);
    return unused;
}

static void* spin(void* unused) {
    for (;;) ++beats;
    return unused;
}

static void start(void* (*function)(void*)) {
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
}

static void read_socket(void) {
    struct sockaddr_in address = {AF_INET, htons(4242), {htonl(INADDR_LOOPBACK)}};
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    const int connection = socket(AF_INET, SOCK_STREAM, 0);
    char byte;
    if (bind(listener, (struct sockaddr*)&address, sizeof address) != 0 || listen(listener, 1) != 0 ||
        connect(connection, (struct sockaddr*)&address, sizeof address) != 0)
        abort();
    flag = (int)read(connection, &byte, 1);  // socket
}

static void poll_in_vain(void) {
    MPI_Request request;
    MPI_Irecv(mine, 1, MPI_INT, 0, 7, WORLD, &request);
    for (int done = 0; !done; ++turn) MPI_Test(&request, &done, IGNORE);  // test
}

static void misbehave(void) {
    if (is("mismatch")) MPI_Bcast(mine, 1, MPI_DOUBLE, 0, WORLD), pause();  // mismatch
    if (is("fifo") || is("heartbeat") || is("spinner")) {
        mkfifo("restart.fifo", 0600);
        open("restart.fifo", O_RDONLY);  // fifo heartbeat spinner
    }
    if (is("slow")) forces();
    if (is("socket")) read_socket();
    // NOLINTNEXTLINE(bugprone-command-processor)
    if (is("child")) flag = system("sleep 1000; true");  // child
    if (is("test")) poll_in_vain();
    if (is("mutex")) {
        start(hold_mutex);
        while (!flag) usleep(1000);
        pthread_mutex_lock(&mutex);  // mutex
    }
    while (is("spin") && !flag) continue;  // spin
}

// Each rank trades with both neighbours in every way that there is, and checks what it gets.
static void trade(MPI_Comm ring) {
    int me;
    int count;
    MPI_Comm_rank(ring, &me);
    MPI_Comm_size(ring, &count);
    const int next = (me + 1) % count;
    const int last = (me + count - 1) % count;
    int got[6] = {0};
    int index[3];
    int done;
    MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Message message;
    MPI_Status status;

    MPI_Sendrecv(&me, 1, MPI_INT, next, (int)turn, got, 1, MPI_INT, MPI_ANY_SOURCE, (int)turn, ring, IGNORE);
    MPI_Irecv(got + 1, 1, MPI_INT, last, MPI_ANY_TAG, ring, requests);
    MPI_Issend(&me, 1, MPI_INT, next, 1001, ring, requests + 1);
    MPI_Isend(&me, 1, MPI_INT, MPI_PROC_NULL, 0, ring, requests + 2);
    for (done = 0; done != MPI_UNDEFINED;) MPI_Waitsome(3, requests, &done, index, no_statuses);

    MPI_Recv_init(got + 2, 1, MPI_INT, MPI_ANY_SOURCE, 1002, ring, requests);
    MPI_Send_init(&me, 1, MPI_INT, next, 1002, ring, requests + 1);
    for (int round = 0; round < 2; ++round) {
        MPI_Startall(2, requests);
        for (done = 0; !done;) MPI_Testall(2, requests, &done, no_statuses);
    }
    MPI_Request_free(requests);
    MPI_Request_free(requests + 1);

    for (int i = 3; i < 6; ++i) {
        MPI_Isend(&me, 1, MPI_INT, next, 1000 + i, ring, requests);
        MPI_Request_free(requests);
    }
    MPI_Mprobe(MPI_ANY_SOURCE, 1005, ring, &message, IGNORE);
    MPI_Mrecv(got + 3, 1, MPI_INT, &message, &status);
    for (done = 0; !done;) MPI_Improbe(last, 1004, ring, &done, &message, IGNORE);
    MPI_Imrecv(got + 4, 1, MPI_INT, &message, requests);
    MPI_Irecv(got + 5, 1, MPI_INT, last, 1003, ring, requests + 1);
    MPI_Irecv(index, 1, MPI_INT, last, 1009, ring, requests + 2);
    MPI_Cancel(requests + 2);
    for (int i = 0; i < 3; ++i) MPI_Waitany(3, requests, &done, IGNORE);
    MPI_Barrier(ring);

    for (int i = 0; i < 6; ++i) done = got[i] == last && status.MPI_SOURCE == last ? 0 : MPI_Abort(WORLD, 3);
}

static void* trade_often(void* communicator) {
    for (int i = 0; i < 2; ++i) trade(*(MPI_Comm*)communicator);
    return NULL;
}

// After all that has been received, rank 0 sends rank 2 a message that it does not want, on a bridge.
static void churn(void) {
    MPI_Comm half;
    MPI_Comm copies[2];
    MPI_Comm bridge;
    MPI_Request request;
    pthread_t threads[2];
    MPI_Comm_split(WORLD, rank / 2, -rank, &half);
    for (turn = 0; turn < 2; ++turn) {
        MPI_Comm_dup(WORLD, copies);
        MPI_Comm_idup(half, copies + 1, &request);
        MPI_Wait(&request, IGNORE);
        for (int i = 0; i < 2; ++i) pthread_create(threads + i, NULL, trade_often, copies + i);
        for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL), MPI_Comm_free(copies + i);
    }
    trade(WORLD);
    trade(half);
    MPI_Intercomm_create(half, 0, WORLD, rank < 2 ? 3 : 1, 99, &bridge);
    MPI_Comm_set_name(bridge, "bridge");
    puts("traded");
    fflush(stdout);
    if (access("finish", F_OK) == 0) return;
    if (rank == 0) MPI_Send(mine, 3, MPI_SHORT, 1, 8, bridge);
    if (rank == 2) MPI_Probe(1, 7, bridge, IGNORE);  // churn
}

int main(int argc, char** argv) {
    int level;
    chosen = argv[1];
    MPI_Init_thread(&argc, &argv, is("churn") ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Alltoall(mine, 1, MPI_BYTE, sums, 1, MPI_BYTE, WORLD);
    puts("ready");
    fflush(stdout);
    if (is("heartbeat")) start(beat);
    if (is("spinner")) start(spin);
    if (is("churn")) churn();
    if (is("roots")) MPI_Bcast(mine, length, MPI_DOUBLE, rank == 2 ? 2 : 0, WORLD);  // roots
    if (is("late")) {
        while (rank == 2 && access("go", F_OK) != 0) usleep(20000);
        if (rank == 2) MPI_Send(mine, 1, MPI_INT, 0, 7, WORLD);
        if (rank == 0) MPI_Recv(mine, 1, MPI_INT, 2, 7, WORLD, IGNORE);
        MPI_Barrier(WORLD);
    }
    for (sums[0] = 0; sums[0] == 0; ++turn) {
        mine[0] = access("finish", F_OK) == 0;
        if (is("balanced")) usleep(30000);
        if (rank == 2) misbehave();
        MPI_Allreduce(mine, sums, is("balanced") ? 1 : length, MPI_DOUBLE, MPI_SUM, WORLD);  // reduce
    }
    return MPI_Finalize();
}
