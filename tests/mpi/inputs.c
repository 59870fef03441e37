/* usage: inputs HOW
 * Calls `one` and `two` equally often, and as often as its inputs say: the file `size`, the variable SIZE, and with HOW = reads its
 * standard input. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef BUILD
#define BUILD 1
#endif
#define IS(how) !strcmp(argv[1], how)

__attribute__((noipa)) static void one(void) {}
__attribute__((noipa)) static void two(void) {}

static int number_in(FILE *file) {
    int number = 1;
    if (file && fscanf(file, "%d", &number) == 1) fclose(file);
    return number;
}

static void write_number(const char *name, int number) {
    FILE *file = fopen(name, "w");
    fprintf(file, "%d\n", number);
    fclose(file);
}

static void copy(const char *from, const char *to) {
    FILE *in = fopen(from, "r");
    if (!in) return;
    FILE *out = fopen(to, "w");
    for (int byte; (byte = fgetc(in)) != EOF;) fputc(byte, out);
    fclose(out);
    fclose(in);
}

int main(int argc, char **argv) {
    char digit = '1';
    int calls = IS("early") ? number_in(fopen("restart", "r")) : 1;
    MPI_Init(&argc, &argv);
    calls *= BUILD * number_in(fopen("size", "r")) * atoi(getenv("SIZE") ? getenv("SIZE") : "1");
    if (IS("reads")) calls *= number_in(stdin);
    if (IS("reopens")) calls *= number_in(freopen("restart", "r", stdin));
    if (IS("appends")) calls *= number_in(fopen("restart", "a+"));
    if (IS("copies")) copy("restart", "work"), calls *= number_in(fopen("work", "r"));
    if (IS("restarts")) calls *= number_in(fopen("restart", "r"));
    /* As Fortran opens every file. */
    if (IS("fortran") && read(open("restart", O_RDWR), &digit, 1) == 1) calls *= digit - '0';
    for (int step = 0; step < 4; step++) {
        for (int i = 0; i < calls; i++) one(), two();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (!IS("same") && !IS("reads") && !IS("overwrites")) write_number("restart", calls + 1);
    if (IS("overwrites")) {
        /* Four ways to open a file that make it no input. */
        copy("checkpoint", "backup");
        write_number("checkpoint", getpid());
        FILE *old = fopen("log", "r");
        if (old) fclose(old);
        dprintf(open("log", O_RDWR | O_CREAT, 0600), "%d\n", getpid());
        write_number("scratch", getpid());
        number_in(fopen("scratch", "r"));
    }
    printf("%d\n", calls);
    return MPI_Finalize();
}
