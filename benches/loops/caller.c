/* Calls each loop of library.c in bursts of its own. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

double horner(long n, const double *coefficients, double x);
void scatter(long n, double *to, const int *places, double value);

enum { TERMS = 1000, PLACES = 1 << 20, CELLS = 24 << 20 };

int main(int count, char **words) {
    static double coefficients[TERMS];
    static int places[PLACES];
    double sum = 0, *cells = malloc(CELLS * sizeof *cells);
    for (int i = 0; i < TERMS; i++) coefficients[i] = 1.0 / (i + 1);
    for (int i = 0; i < PLACES; i++) places[i] = rand() % CELLS;
    for (int i = 0; i < CELLS; i++) cells[i] = i;
    MPI_Init(&count, &words);
    for (int step = 0; step < 10; step++) {
        MPI_Barrier(MPI_COMM_WORLD);
        for (int pass = 0; pass < 2000; pass++) sum += horner(TERMS, coefficients, 0.9);
        MPI_Barrier(MPI_COMM_WORLD);
        scatter(PLACES, cells, places, 0.5);
    }
    MPI_Finalize();
    printf("sum %.17g %.17g\n", sum, cells[places[0]]);
}
