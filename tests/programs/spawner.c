// Its main thread exits. Another starts a child with vfork again and again, until the file "finish"
// exists.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void* spawn(void* unused) {
    (void)unused;
    for (int turn = 0; access("finish", F_OK) != 0; ++turn) {
        const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
        if (child == 0) _exit(0);     // forked
        waitpid(child, NULL, 0);      // wait
        usleep(turn < 3 ? 1000 : 100000);
    }
    puts("finished");
    exit(0);
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, spawn, NULL);
    pthread_exit(NULL);
}
