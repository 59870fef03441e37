/* usage: partitions SENT RECEIVED LATE wait|poll|poll-all|thread
 * Rank 0 sends a message in SENT partitions, three times, and rank 1 receives it in RECEIVED. In the second round the
 * partition LATE is made ready 50 ms late. `poll` polls for the part that holds it, `poll-all` for each part in turn,
 * and `thread` makes it ready on a thread of its own. The program prints how late it really was. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LENGTH = 240 };
static MPI_Request request;
static int late;

static void *be_late(void *unused) {
    double begin = MPI_Wtime();
    usleep(50000);
    printf("%.0f\n", 1e9 * (MPI_Wtime() - begin));
    MPI_Pready(late, request);
    return unused;
}

static void poll_for(int partition) {
    for (int has_arrived = 0; !has_arrived;) MPI_Parrived(request, partition, &has_arrived);
}

int main(int argc, char **argv) {
    int rank, level, sent = atoi(argv[1]), received = atoi(argv[2]), data[LENGTH];
    const char *mode = argv[4];
    late = atoi(argv[3]);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) MPI_Psend_init(data, sent, LENGTH / sent, MPI_INT, 1, 5, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(data, received, LENGTH / received, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        int has_thread = rank == 0 && round == 1 && !strcmp(mode, "thread");
        for (int i = 0; i < LENGTH; i++) data[i] = rank == 0 ? round + i : -1;
        if (round == 0) MPI_Start(&request); else MPI_Startall(1, &request);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0 && round == 1) {
            for (int partition = 0; partition < sent; partition++)
                if (partition != late) MPI_Pready_list(1, &partition, request);
            if (has_thread) pthread_create(&thread, NULL, be_late, NULL); else be_late(NULL);
        } else if (rank == 0) {
            MPI_Pready_range(0, sent - 1, request);
        } else if (!strcmp(mode, "poll")) {
            poll_for(late * received / sent);
        } else if (!strcmp(mode, "poll-all")) {
            for (int partition = 0; partition < received; partition++) poll_for(partition);
        }
        if (has_thread) pthread_join(thread, NULL);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (data[LENGTH - 1] != round + LENGTH - 1) MPI_Abort(MPI_COMM_WORLD, 9);
    }
    MPI_Request_free(&request);
    MPI_Finalize();
    return 0;
}
