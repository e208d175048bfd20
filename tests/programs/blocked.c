// Usage: blocked NOISE CALL...
// Makes each CALL once, in a thread of its own, so that it blocks for about two seconds, and prints its
// result. Meanwhile, by NOISE: "quiet", nothing happens; "ignored", the thread gets ignored signals;
// "children", the process's children exit; "handled", it gets ignored signals and then one with a handler.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

enum { size = 1 << 20, pieces = 16, timeout_in_ms = 2000 };

struct Test {
    const char* call;
    int ends[2];
    pthread_t thread;
    _Atomic int is_done;
    char result[100];
};

static char data[size];
static const char* noise;

static int is(const char* text, const char* word) { return strcmp(text, word) == 0; }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// Reads slowly, and returns how many bytes came and were right.
static void* drain(void* test) {
    const int input = ((struct Test*)test)->ends[0];
    char* received = malloc(size + 1);
    long total = 0;
    for (long count = 1; count > 0 && total <= size; total += count > 0 ? count : 0) {
        if (total % (size / pieces) < count) usleep(timeout_in_ms * 1000 / pieces);
        const long room = size + 1 - total;
        count = read(input, received + total, room < size / pieces ? room : size / pieces);
    }
    if (total > size || memcmp(received, data, total) != 0) total = -1;
    free(received);
    return (void*)total;
}

static void* feed(void* test) {
    for (int i = 0; i < pieces; ++i) {
        usleep(timeout_in_ms * 1000 / pieces);
        send(((struct Test*)test)->ends[1], data + i * (size / pieces), size / pieces, MSG_NOSIGNAL);
    }
    return NULL;
}

static void open_terminal(int* ends) {
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY);
    unlockpt(ends[0]);
    ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY);
    struct termios mode;
    tcgetattr(ends[1], &mode);
    cfmakeraw(&mode);
    tcsetattr(ends[1], TCSANOW, &mode);
}

static long send_data(const char* call, int output) {
    struct iovec parts[] = {
        {data, 1000}, {data, 0}, {data + 1000, size / 2}, {data + 1000 + size / 2, size / 2 - 1000}};
    if (is(call, "writev")) return writev(output, parts, 4);
    if (is(call, "send")) return send(output, data, size, 0);
    if (is(call, "sendmsg")) return sendmsg(output, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 4}, 0);
    if (!is(call, "sendfile")) return write(output, data, size);
    const int file = memfd_create("data", 0);
    return pwrite(file, data, size, 0) == size ? sendfile(output, file, NULL, size) : -1;
}

static void transfer(struct Test* test) {
    const char* call = test->call;
    const int is_receive = strncmp(call, "recv", 4) == 0;
    if (is(call, "write-terminal")) open_terminal(test->ends);
    if ((is(call, "write") || is(call, "writev")) && pipe(test->ends) != 0) abort();
    if (test->ends[0] == 0) socketpair(AF_UNIX, SOCK_STREAM, 0, test->ends);
    pthread_t peer;
    pthread_create(&peer, NULL, is_receive ? feed : drain, test);

    char* received = calloc(size, 1);
    struct iovec parts[] = {{received, 1000}, {received + 1000, size - 1000}};
    const long count =
        is(call, "recv") ? recv(test->ends[0], received, size, MSG_WAITALL)
        : is_receive
            ? recvmsg(test->ends[0], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_WAITALL)
            : send_data(call, test->ends[1]);
    test->is_done = 1;
    if (is(call, "write-terminal")) tcdrain(test->ends[1]);
    close(test->ends[is_receive ? 0 : 1]);
    void* drained = NULL;
    pthread_join(peer, &drained);
    const int is_intact =
        is_receive ? count > 0 && memcmp(received, data, count) == 0 : (long)drained == count;
    snprintf(test->result, sizeof test->result, "%s, %s", count == size ? "whole" : "short",
             is_intact ? "intact" : "damaged");
    free(received);
}

static void wait_for_nothing(struct Test* test) {
    const double start = now();
    long result = 0;
    if (is(test->call, "epoll_wait")) {
        result = epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, timeout_in_ms);
    } else if (is(test->call, "sigtimedwait")) {
        sigset_t none;
        sigemptyset(&none);
        result = sigtimedwait(&none, NULL, &(struct timespec){timeout_in_ms / 1000, 0});
    } else {
        socketpair(AF_UNIX, SOCK_STREAM, 0, test->ends);
        setsockopt(test->ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){timeout_in_ms / 1000, 0},
                   sizeof(struct timeval));
        result = read(test->ends[0], &(char){0}, 1);
    }
    test->is_done = 1;
    const double timeouts = (now() - start) * 1000 / timeout_in_ms;
    // The third allows for a crowded machine. A wait that starts again at each signal takes ten.
    snprintf(test->result, sizeof test->result, "%s, %s", result < 0 ? strerrorname_np(errno) : "nothing",
             timeouts < 0.99 ? "early"
             : timeouts < 3  ? "in time"
                             : "late");
}

static void* run(void* test) {
    const char* call = ((struct Test*)test)->call;
    (strstr(call, "wait") != NULL || is(call, "read-timeout") ? wait_for_nothing : transfer)(test);
    return NULL;
}

static void handle(int signal) { (void)signal; }

static void make_noise(struct Test* tests, int count) {
    for (int round = 0, is_busy = 1; is_busy && round < 400; ++round) {
        usleep(50000);
        is_busy = 0;
        for (int i = 0; i < count; ++i) {
            if (tests[i].is_done) continue;
            is_busy = 1;
            // glibc 2.41's fork blocks all signals for a moment, so that a SIGCHLD would wake another thread.
            if (is(noise, "children") && syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) _exit(0);
            if (is(noise, "ignored") || is(noise, "handled"))
                pthread_kill(tests[i].thread, is(noise, "handled") && round >= 6 ? SIGUSR1 : SIGWINCH);
        }
    }
}

int main(int argc, char** argv) {
    for (int i = 0; i < size; ++i) data[i] = (char)(i * 7 + i / 251);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
    noise = argv[1];
    const int count = argc - 2;
    struct Test* tests = calloc(count, sizeof *tests);
    for (int i = 0; i < count; ++i) {
        tests[i].call = argv[i + 2];
        pthread_create(&tests[i].thread, NULL, run, &tests[i]);
    }
    puts("blocked");
    fflush(stdout);
    make_noise(tests, count);
    for (int i = 0; i < count; ++i) {
        pthread_join(tests[i].thread, NULL);
        printf("%s: %s\n", tests[i].call, tests[i].result);
    }
    free(tests);
    return 0;
}
