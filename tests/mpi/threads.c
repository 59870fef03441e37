/* Four threads, the first among them, make the same call at once. */
#include <mpi.h>
#include <pthread.h>

enum { THREADS = 4, CALLS = 20000 };

static void *send_to_nobody(void *unused) {
    for (int i = 0; i < CALLS; i++) MPI_Send(&i, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t others[THREADS - 1];
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    for (int i = 0; i < THREADS - 1; i++) pthread_create(&others[i], NULL, send_to_nobody, NULL);
    send_to_nobody(NULL);
    for (int i = 0; i < THREADS - 1; i++) pthread_join(others[i], NULL);
    return MPI_Finalize();
}
