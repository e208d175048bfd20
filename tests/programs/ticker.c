// Two threads that tick until the file "finish" exists. With an argument, it first wipes its environment.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void tick(int count) {
    (void)count;
    usleep(20000);
}

static void* idle(void* unused) {
    for (;;) pause();
    return unused;
}

int main(int argc, char** argv) {
    (void)argv;
    for (char** variable = environ; argc > 1 && *variable != NULL; ++variable)
        memset(*variable, 0, strlen(*variable));
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    puts("ticking");
    fflush(stdout);
    for (int count = 0; access("finish", F_OK) != 0; ++count) tick(count);
    puts("finished");
    return 0;
}
