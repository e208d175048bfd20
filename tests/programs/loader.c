// Usage: loader LIBRARY...
// Says "ready", waits for the file "go", loads each library, and prints how many milliseconds that took.
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char** argv) {
    fputs("ready\n", stderr);
    while (access("go", F_OK) != 0) usleep(20000);
    struct timespec start;
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 1; i < argc; ++i) {
        if (dlopen(argv[i], RTLD_NOW) == NULL) return 1;
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f\n", (double)(end.tv_sec - start.tv_sec) * 1e3 + (double)(end.tv_nsec - start.tv_nsec) / 1e6);
    return 0;
}
