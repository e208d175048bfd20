// Has 1 GiB of memory, touches half of it, and waits.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char* field;

int main(void) {
    field = malloc(1 << 30);
    if (field == NULL) return 1;
    memset(field, 1, 1 << 29);
    puts("ready");
    fflush(stdout);
    pause();
}
