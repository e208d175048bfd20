// Prints all that a program inherits, copies its input to its output, and exits with status 7.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void print_lines(const char* path, const char* prefix) {
    FILE* file = fopen(path, "r");
    char line[4096];
    while (fgets(line, sizeof line, file) != NULL) {
        if (strncmp(line, prefix, strlen(prefix)) == 0) fputs(line, stdout);
    }
    fclose(file);
}

int main(int argc, char** argv) {
    for (int i = 0; i < argc; ++i) printf("argument %s\n", argv[i]);
    for (char** variable = environ; *variable != NULL; ++variable) printf("variable %s\n", *variable);
    for (int fd = 0; fd < 1024; ++fd) {
        if (fcntl(fd, F_GETFD) >= 0) printf("descriptor %d\n", fd);
    }
    const char* fields[] = {"SigPnd",    "ShdPnd",     "SigBlk", "SigIgn",
                            "TracerPid", "NoNewPrivs", "Cap",    "Groups"};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; ++i) print_lines("/proc/self/status", fields[i]);
    print_lines("/proc/self/limits", "");
    for (int c = getchar(); c != EOF; c = getchar()) putchar(c);
    fputs("on standard error\n", stderr);
    return 7;
}
