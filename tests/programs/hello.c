// Says which rank it is, and with which rights. With an argument, it then waits for ever.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char** argv) {
    (void)argv;
    const char* rank = getenv("SLURM_PROCID");
    printf("hello from rank %s, euid %u\n", rank != NULL ? rank : "?", geteuid());
    if (argc > 1 && puts("ready") > 0 && fflush(stdout) == 0) pause();
    return 0;
}
