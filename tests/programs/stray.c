// Usage: stray retitle | leave. It says "ready" and waits for the file "finish": after moving its environment
// and wiping the original, as setproctitle does; or in a second thread, after its main thread has exited.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void* stay(void* unused) {
    puts("ready");
    fflush(stdout);
    while (access("finish", F_OK) != 0) usleep(20000);
    return unused;
}

int main(int argc, char** argv) {
    if (argc > 1 && strcmp(argv[1], "leave") == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, stay, NULL);
        pthread_exit(NULL);
    }
    for (char** variable = environ; *variable != NULL; ++variable) {
        char* original = *variable;
        *variable = strdup(original);
        memset(original, 0, strlen(original));
    }
    stay(NULL);
}
