// Usage: streamer quiet | children | signals
// For ten seconds one thread writes into a pipe, in pieces that block. The other sleeps, or starts a thousand
// children a second, or gets as many ignored signals from outside. Prints how many writes were short, and how
// many there were.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char data[1 << 18];
static int ends[2];
static time_t end;

static void* stream(void* unused) {
    long writes = 0;
    long short_writes = 0;
    for (; time(NULL) < end; ++writes) short_writes += write(ends[1], data, sizeof data) != sizeof data;
    printf("%ld of %ld\n", short_writes, writes);
    return unused;
}

int main(int argc, char** argv) {
    if (argc != 2 || pipe(ends) != 0) return 2;
    end = time(NULL) + 10;
    if (fork() == 0) {
        close(ends[1]);
        while (read(ends[0], data, sizeof data) > 0) usleep(50);
        _exit(0);
    }
    if (strcmp(argv[1], "signals") == 0 && fork() == 0) {
        while (time(NULL) < end && kill(getppid(), SIGWINCH) == 0) usleep(1000);
        _exit(0);
    }
    pthread_t writer;
    pthread_create(&writer, NULL, stream, NULL);
    while (time(NULL) < end) {
        if (strcmp(argv[1], "children") == 0 && fork() == 0) _exit(0);
        usleep(1000);
        while (waitpid(-1, NULL, WNOHANG) > 0) continue;
    }
    pthread_join(writer, NULL);
    return 0;
}
