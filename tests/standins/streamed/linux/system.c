#include "../system.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { NAP_MICROSECONDS = 100 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void guard_forks(void) { pthread_atfork(lock, unlock, unlock); }

void on_fork(void (*in_child)(void)) { pthread_atfork(NULL, NULL, in_child); }

void nap(void) {
    unlock();
    usleep(NAP_MICROSECONDS);
    lock();
}

int64_t milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *repeat(void *step) {
    lock();
    while (!((bool (*)(void))step)()) nap();
    unlock();
    return NULL;
}

/* The waiter may be in another process, so a thread has to poll. */
void keep_calling(bool (*step)(void)) {
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, repeat, step)) abort();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_detach(thread);
}

void *bytes_allocate(size_t size) {
    void *bytes;
    return posix_memalign(&bytes, 256, size) ? NULL : bytes;
}

void *pages_reserve(size_t size) {
    void *pages = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) return NULL;
    madvise(pages, size, MADV_DONTDUMP);
    return pages;
}

void *pages_allocate(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void pages_free(void *pages, size_t size) { munmap(pages, size); }
bool pages_exist(void *pages, size_t size) { return !msync(pages, size, MS_ASYNC); }

void *library_open(const char *path) { return dlopen(path, RTLD_NOW | RTLD_LOCAL); }
void *library_symbol(void *library, const char *name) { return dlsym(library, name); }
void library_close(void *library) { dlclose(library); }

static const char *own_path(void) {
    Dl_info self;
    dladdr(own_path, &self);
    return self.dli_fname;
}

void *own_library(void) {
    static void *library;
    return library = library ?: dlopen(own_path(), RTLD_NOW | RTLD_NOLOAD);
}

char *own_folder(void) { return strndup(own_path(), strrchr(own_path(), '/') - own_path()); }

/* It gets no variable but PATH, since others would preload the stand-ins into it. */
bool run_program(const char *const *command) {
    char *path;
    if (asprintf(&path, "PATH=%s", getenv("PATH") ?: "/usr/bin") < 0) abort();
    pid_t child;
    int status = posix_spawnp(&child, command[0], NULL, NULL, (char **)command, (char *[]){path, NULL});
    free(path);
    return !status && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && !status;
}
