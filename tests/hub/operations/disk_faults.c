// Loaded into a hub with LD_PRELOAD. While the file $FAULTS/CALL exists, that call fails with the errno in it.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/types.h>

static int fails(const char *call) {
    char path[4096];
    int before = errno, error = 0;
    snprintf(path, sizeof path, "%s/%s", getenv("FAULTS"), call);
    FILE *file = fopen(path, "r");
    if (file) {
        if (fscanf(file, "%d", &error) != 1) error = 0;
        fclose(file);
    }
    errno = error ? error : before;
    return error;
}

#define WRAP(fault, result, name, parameters, arguments)                               \
    result name parameters {                                                           \
        return fails(fault) ? -1 : ((result(*) parameters)dlsym(RTLD_NEXT, #name)) arguments; \
    }

WRAP("write", ssize_t, pwrite, (int fd, const void *bytes, size_t count, off_t at), (fd, bytes, count, at))
WRAP("write", ssize_t, pwrite64, (int fd, const void *bytes, size_t count, off64_t at), (fd, bytes, count, at))
WRAP("sync", int, fsync, (int fd), (fd))
WRAP("sync", int, fdatasync, (int fd), (fd))
