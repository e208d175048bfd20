// Usage: waiter [THREADS [DEPTH [strict]]]
// Each thread waits for ever, DEPTH calls down. The threads of every fourth rank wait somewhere else.
// When strict, it complains of EINTR.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

static long depth;
static long rank;
static int is_strict;
static pthread_barrier_t all_are_down;

static inline __attribute__((always_inline)) void wait_for_work(void) {
    struct epoll_event event;
    const int nothing = epoll_create1(0);
    while (epoll_wait(nothing, &event, 1, -1) < 0) {
        if (is_strict) puts("epoll_wait was interrupted");
    }
}

__attribute__((noinline)) static void wait_for_signal(void) {
    while (pause() < 0) puts("pause was interrupted");
}

__attribute__((noinline)) static void descend(long remaining) {
    if (remaining > 0) {
        descend(remaining - 1);
    } else {
        if (pthread_barrier_wait(&all_are_down) != 0) puts("waiting");
        rank % 4 == 3 ? wait_for_signal() : wait_for_work();
    }
    fflush(stdout);
}

static void* work(void* unused) {
    descend(depth);
    return unused;
}

int main(int argc, char** argv) {
    const long threads = argc > 1 ? strtol(argv[1], NULL, 10) : 2;
    depth = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    is_strict = argc > 3;
    rank = strtol(getenv("SLURM_PROCID"), NULL, 10);
    setlinebuf(stdout);
    pthread_barrier_init(&all_are_down, NULL, threads);
    for (long i = 1; i < threads; ++i) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
    }
    descend(depth);
    return 1;
}
