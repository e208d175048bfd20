// Usage: awkward WAY. Says "ready", and waits in a way that is hard on an unwinder.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long turns;
static volatile sig_atomic_t signals_seen;

static void rest(void) {
    puts("ready");
    for (;;) pause();
}

static void handle(int signal) {
    (void)signal;
    rest();  // NOLINT(bugprone-signal-handler)
}

static void interrupted(void) {
    static char room[65536];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

static void smash(void) {
    memset(__builtin_frame_address(0), 0x55, 64);
    rest();
}

static void huge_frame(void) {
    volatile char array[1 << 20];
    array[0] = 1;
    if (array[0] != 0) rest();
}

// vfork's parent sleeps uninterruptibly until the child is done.
static void deep_sleep(void) {
    if (vfork() == 0) rest();  // NOLINT(bugprone-unsafe-functions)
}

static void in_library(const char* path) {
    void (*call_back)(void (*)(void)) = NULL;
    *(void**)&call_back = dlsym(dlopen(path, RTLD_NOW), "call_back");
    call_back(rest);
}

static void spin(void) {
    puts("ready");
    for (;;) ++turns;
}

static void count_signal(int signal) { signals_seen += signal != 0; }

// Sends itself signals until the file "finish" exists, and says whether each arrived once.
static void count_signals(void) {
    signal(SIGRTMIN, count_signal);
    puts("ready");
    int sent = 0;
    for (; access("finish", F_OK) != 0; ++sent) raise(SIGRTMIN);
    printf("lost %d\n", sent - signals_seen);
}

static void leave(int signal) { _exit(signal); }

// Signals each child as soon as it exists. The last worker stays.
static void fork_workers(void) {
    signal(SIGUSR1, leave);
    for (int i = 0; i < 100; ++i) {
        const pid_t child = fork();
        if (child == 0) _exit(pause());
        int status = 0;
        kill(child, SIGUSR1);
        waitpid(child, &status, 0);
        if (WEXITSTATUS(status) != SIGUSR1) abort();
    }
    if (fork() == 0) rest();
    wait(NULL);
}

// One write of a megabyte, to a child that starts to read when the file "go" exists.
static void write_to_a_child(void) {
    static char data[1 << 20];
    int ends[2];
    if (pipe(ends) != 0) abort();
    if (fork() == 0) {
        close(ends[1]);
        while (access("go", F_OK) != 0) usleep(20000);
        while (read(ends[0], data, sizeof data) > 0) continue;
        _exit(0);
    }
    puts("ready");
    printf("wrote %zd\n", write(ends[1], data, sizeof data));
}

int main(int argc, char** argv) {
    setlinebuf(stdout);
    const char* way = argc > 1 ? argv[1] : "";
    if (strcmp(way, "handler") == 0) interrupted();
    if (strcmp(way, "smash") == 0) smash();
    if (strcmp(way, "huge") == 0) huge_frame();
    if (strcmp(way, "deep-sleep") == 0) deep_sleep();
    if (strcmp(way, "library") == 0) in_library(argv[2]);
    if (strcmp(way, "spin") == 0) spin();
    if (strcmp(way, "signals") == 0) count_signals();
    if (strcmp(way, "workers") == 0) fork_workers();
    if (strcmp(way, "write") == 0) write_to_a_child();
    if (strcmp(way, "rest") == 0) rest();
    return 0;
}
