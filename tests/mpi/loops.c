/* Runs `kernel` in every burst, beside something that a forked child must not get away with. MODE says what. */
#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#ifndef CELLS
#define CELLS 1000
#endif
enum { PASSES = 500000 / CELLS, STEPS = 8 };

static double from[CELLS], to[CELLS];
static int signals;

static int is(const char *mode) { return !strcmp(getenv("MODE"), mode); }

__attribute__((noipa)) void kernel(long n, double *restrict to, const double *from) {
#pragma omp parallel for
    for (long i = 0; i < n; i++) to[i] = 3 / from[i];
}

/* The compiler calls `sqrt` for a negative number, to set errno. */
__attribute__((noipa)) double roots(long n, const double *from, double shift) {
    double sum = 0;
    for (long i = 0; i < n; i++) {
        double root = sqrt(from[i] + shift);
        if (root >= 11) continue;
        sum += root * root + 3 * root;
        __asm__ volatile("");
    }
    return sum;
}

static int file;
static char *volatile mapped;

static void map_file(void) { mapped = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0); }

/* As a thread for output does that moves its window. */
static void *map_again_and_again(void *unused) {
    for (;; usleep(5000)) map_file();
}

/* The probe reads how much memory is free through this. */
FILE *fopen(const char *name, const char *access) {
    static char little[] = "MemAvailable: 100 kB\n";
    if (is("full") && !strcmp(name, "/proc/meminfo")) return fmemopen(little, strlen(little), "r");
    return ((__typeof__(&fopen))dlsym(RTLD_NEXT, "fopen"))(name, access);
}

static void count_signal(int number) { signals++; }

int main(int count, char **words) {
    file = open("log", O_RDWR | O_CREAT | O_TRUNC, 0666);
    ftruncate(file, 1);
    map_file();
    MPI_Init(&count, &words);
    if (is("remaps")) pthread_create(&(pthread_t){0}, NULL, map_again_and_again, NULL);
    if (is("rdma")) open("infiniband/uverbs0", O_RDONLY);
    if (is("kills")) kill(atoi(getenv("VICTIM")), SIGKILL);
    signal(SIGCHLD, count_signal);
    signal(SIGILL, count_signal);
    for (int i = 0; i < CELLS; i++) from[i] = 1 + i / 7.0;
    /* It is only read, and so takes no memory. */
    static char zeros[1 << 28];
    zeros[0] = 1;
    for (size_t i = 0; is("reads") && i < sizeof zeros; i += 4096) (void)*(volatile char *)&zeros[i];
    for (int step = 0; step < STEPS; step++) {
        MPI_Barrier(MPI_COMM_WORLD);
        for (int pass = 0; pass < PASSES; pass++) kernel(CELLS, to, from);
        if (is("prints")) dprintf(file, "%d", step), dprintf(STDOUT_FILENO, ".");
        if (is("sleeps")) MPI_Barrier(MPI_COMM_WORLD), usleep(100000);
        for (int pass = 0; pass < PASSES && (is("roots") || is("negative")); pass++) roots(CELLS, from, is("roots") ? 0 : -2);
        if (is("maps") || is("remaps")) ++*mapped;
        if (is("renames")) rename(step % 2 ? "moved" : "log", step % 2 ? "log" : "moved");
        if (is("crashes") && to[0] != 3) __builtin_trap();
        if (is("hangs")) while (*(volatile double *)to != 3) {}
    }
    MPI_Finalize();
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (is("reads")) printf("%s, ", usage.ru_maxrss * 1024 < sizeof zeros ? "small" : "large");
    printf("%.17g, %d signals\n", to[CELLS - 1], signals);
    return is("fails") ? 7 : 0;
}
