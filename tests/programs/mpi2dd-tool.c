// Usage: mpi2dd-tool PID
// A tool with no symbols and no headers: finds MPI2DD by its magic, prints the table, and opens the gate.
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int memory;

static uint64_t number(uint64_t address, size_t size) {
    uint64_t value = 0;
    if (pread(memory, &value, size, (off_t)address) < 0) exit(1);
    return value;
}

static void print_string(uint64_t address_of_pointer) {
    putchar(' ');
    for (uint64_t at = number(address_of_pointer, 8); number(at, 1) != 0; ++at) putchar((int)number(at, 1));
}

static void print_records(const char* label, uint64_t table, uint64_t count) {
    for (uint64_t record = table; record < table + 40 * count; record += 40) {
        printf("%s %d %d %" PRIu64, label, (int)number(record + 36, 4), (int)number(record + 32, 4),
               number(record + 16, 8));
        print_string(record);
        print_string(record + 8);
        print_string(record + 24);
        putchar('\n');
    }
}

static void serve(uint64_t info) {
    printf("info version %d variant %d state %d flags %#x pid %d", (int)number(info + 5, 1),
           (int)number(info + 6, 1), (int)number(info + 7, 1), (int)number(info + 12, 4),
           (int)number(info + 92, 4));
    print_string(info + 32);
    print_string(info + 40);
    putchar('\n');
    print_records("process", number(info + 56, 8), number(info + 80, 4));
    print_records("directory", number(info + 64, 8), number(info + 84, 4));
    print_records("metadirectory", number(info + 72, 8), number(info + 88, 4));
    const uint32_t gate = 1;
    if (pwrite(memory, &gate, sizeof gate, (off_t)info + 8) < 0) exit(1);
}

int main(int argc, char** argv) {
    if (argc != 2 || chdir("/proc") != 0 || chdir(argv[1]) != 0) return 2;
    memory = open("mem", O_RDWR);
    FILE* maps = fopen("maps", "r");
    for (char line[4096]; fgets(line, sizeof line, maps) != NULL;) {
        char* rest = NULL;
        const uint64_t start = strtoull(line, &rest, 16);
        const size_t size = strtoull(rest + 1, &rest, 16) - start;
        char* copy = rest[1] == 'r' ? malloc(size) : NULL;
        if (copy != NULL && pread(memory, copy, size, (off_t)start) == (ssize_t)size) {
            for (char* at = copy; (at = memmem(at, copy + size - at, "MPI2\x7f", 5)) != NULL; ++at)
                serve(start + (at - copy));
        }
        free(copy);
    }
    return 0;
}
