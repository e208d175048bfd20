// Usage: logging-fs FILE LOG MOUNT-POINT
// A file system that has FILE as "app", and appends each read's offset and size to LOG. Each mount has a page
// cache of its own, as each node has for a shared file system.
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int file;
static int log_file;

// So that only the pages that a program touches are read.
static void* start(struct fuse_conn_info* connection, struct fuse_config* settings) {
    (void)settings;
    connection->max_readahead = 0;
    return NULL;
}

static int describe(const char* path, struct stat* status, struct fuse_file_info* opened) {
    (void)opened;
    if (strcmp(path, "/app") == 0) return fstat(file, status);
    *status = (struct stat){.st_mode = S_IFDIR | 0755};
    return strcmp(path, "/") == 0 ? 0 : -ENOENT;
}

static int read_and_log(const char* path, char* buffer, size_t size, off_t offset,
                        struct fuse_file_info* opened) {
    (void)path, (void)opened;
    dprintf(log_file, "%lld %zu\n", (long long)offset, size);
    return (int)pread(file, buffer, size, offset);
}

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    file = open(argv[1], O_RDONLY);
    log_file = open(argv[2], O_WRONLY | O_APPEND | O_CREAT, 0644);
    char* options[] = {argv[0], "-s", "-o", "ro,allow_other,kernel_cache", argv[3]};
    const struct fuse_operations operations = {.getattr = describe, .read = read_and_log, .init = start};
    return fuse_main(5, options, &operations, NULL);
}
