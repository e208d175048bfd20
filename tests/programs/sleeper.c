// Usage: sleeper CASE. A healthy loop that sleeps and prints, with its counter where the case says, or that
// reads; or one of two programs that are stuck beside a busy thread. Nothing is flushed, so little is ever
// written.

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

long global;

__attribute__((noinline)) static void count_at(long* counter) {
    for (;; usleep(100000)) printf("%ld\n", ++*counter);
}

static void* work(void* unused) {
    for (long count = 0;; usleep(100000)) dprintf(STDOUT_FILENO, "%ld\n", ++count);
    return unused;
}

static void* spin(void* unused) {
    for (;;) ++*(volatile long*)&global;
    return unused;
}

int main(int argc, char** argv) {
    const char* chosen = argv[argc - 1];
    dprintf(STDOUT_FILENO, "ready\n");
    if (strcmp(chosen, "global") == 0) count_at(&global);
    if (strcmp(chosen, "heap") == 0) count_at(calloc(1, sizeof(long)));
    for (long count = 0; strcmp(chosen, "register") == 0; usleep(100000)) printf("%ld\n", ++count);

    for (int zeros = open("/dev/zero", O_RDONLY); strcmp(chosen, "reader") == 0; usleep(100000)) {
        static char block[1 << 17];
        if (read(zeros, block, sizeof block) < 0) return 1;
    }

    pthread_t thread;
    pthread_create(&thread, NULL, strcmp(chosen, "spinner") == 0 ? spin : work, NULL);
    if (strcmp(chosen, "worker") == 0) pthread_join(thread, NULL);
    int ends[2];
    return pipe(ends) + (int)read(ends[0], &global, 1);
}
