// Says which rank it is, and with which rights.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
    const char* rank = getenv("SLURM_PROCID");
    printf("hello from rank %s, euid %u\n", rank != NULL ? rank : "?", geteuid());
    return 0;
}
