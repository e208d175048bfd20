// Usage: family LIBRARY. Calls meet() in children of every kind, and then in eight threads at once.
// Then it opens the library and calls into it. Ranks from 2 on wait for the file "go" first.
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t together;

void meet(void) {}

void never_called(void) {}

static void* run(void* unused) {
    pthread_barrier_wait(&together);
    meet();
    return unused;
}

static int meet_once(void* unused) {
    meet();
    return unused != NULL;
}

static void report(const char* who, pid_t child) {
    int status = -1;
    waitpid(child, &status, __WALL);
    printf("%s child: status %d\n", who, status);
}

int main(int argc, char** argv) {
    setlinebuf(stdout);
    pid_t child = fork();
    if (child == 0) {
        meet();
        _exit(0);
    }
    report("forked", child);
    child = vfork();  // NOLINT(bugprone-unsafe-functions)
    if (child == 0) {
        meet();
        _exit(0);
    }
    report("vforked", child);
    // To a tracer the first looks like a fork, and the second like a thread.
    static _Alignas(16) char stack[65536];
    report("cloned", clone(meet_once, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL));
    report("cloned", clone(meet_once, stack + sizeof stack, 0, NULL));

    while (strtol(getenv("SLURM_PROCID"), NULL, 10) >= 2 && access("go", F_OK) != 0) usleep(20000);
    pthread_t threads[8];
    pthread_barrier_init(&together, NULL, 8);
    for (int i = 0; i < 8; ++i) pthread_create(&threads[i], NULL, run, NULL);
    for (int i = 0; i < 8; ++i) pthread_join(threads[i], NULL);

    for (int round = 0; argc > 1 && round < 2; ++round) {
        void* library = dlopen(argv[1], RTLD_NOW);
        void (*call_back)(void (*)(void)) = NULL;
        *(void**)&call_back = dlsym(library, "call_back");
        if (round == 1) call_back(meet);
        dlclose(library);
    }
    if (argc > 9) never_called();
    puts("finished");
    return 0;
}
