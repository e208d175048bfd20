// A queue library that misbehaves as it is loaded, in the way that its file name says.

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((constructor)) static void misbehave(void) {
    Dl_info self;
    dladdr((void*)misbehave, &self);
    printf("@n1 noise\n");
    fflush(stdout);
    if (strstr(self.dli_fname, "crash")) raise(SIGSEGV);
    while (strstr(self.dli_fname, "loop")) continue;
    while (strstr(self.dli_fname, "greed")) memset(malloc(1 << 20), 1, 1 << 20);
    FILE* witness = fopen("/home/user1/loaded-by", "w");
    fprintf(witness, "%d %d", getuid(), geteuid());
    fclose(witness);
}
