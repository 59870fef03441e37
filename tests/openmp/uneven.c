/* In each step the worker of two threads is busy three times as long as the master. It prints the master's waiting and the load
 * balance, by its own clock. With -DWITH_MPI each step ends in a collective, and one more region follows MPI_Finalize.
 * With -DEARLY a long one comes before MPI_Init. */
#include <omp.h>
#include <stdio.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

enum { STEPS = 20, NS_PER_SECOND = 1000000000 };
static const double SHORT_SECONDS = 0.005;

int main(void) {
    double busy[2] = {0}, ended[2], waited = 0;
#ifdef WITH_MPI
    int level;
#ifdef EARLY
#pragma omp parallel num_threads(2)
    for (const double start = omp_get_wtime(); omp_get_wtime() < start + STEPS * 3 * SHORT_SECONDS;) continue;
#endif
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
#endif
    for (int step = 0; step < STEPS; step++) {
#pragma omp parallel num_threads(2)
        {
            const int own = omp_get_thread_num();
            const double start = omp_get_wtime();
            do ended[own] = omp_get_wtime();
            while (ended[own] < start + SHORT_SECONDS * (own ? 3 : 1));
            busy[own] += ended[own] - start;
        }
        waited += ended[1] - ended[0];
#ifdef WITH_MPI
        MPI_Barrier(MPI_COMM_WORLD);
#endif
    }
    printf("%.0f %f\n", waited * NS_PER_SECOND, (busy[0] + busy[1]) / 2 / busy[1]);
#ifdef WITH_MPI
    MPI_Finalize();
#pragma omp parallel num_threads(2)
    busy[omp_get_thread_num()] = 0;
#endif
}
