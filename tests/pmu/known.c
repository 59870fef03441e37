/* An MPI program for aarch64 whose bursts have known counts of instructions. `spin(n)` executes 2n + 2.
 *
 *   known ladder [ROUNDS]  Bursts of 1 to 10^6 turns, each ended by MPI_Barrier.
 *   known polls            Bursts with 0, 1, 10, 100 and 1000 failed polls and no other work, each ended by MPI_Barrier.
 *   known farm             A master polls for any worker. The tag of a task is its number of turns over 1000.
 *   known conflict         Ten bursts of 1000 turns. Another user has all counters from the fourth to the sixth. Needs one rank.
 *   known functions        Steps in which `light` and `heavy` take turns. They execute 800 and 2,400 million instructions in all.
 */
#include <linux/perf_event.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TASKS = 40, STOP = 0, SLOTS = 6 };

/* Without the nop, `calls:spin` would count every turn. */
__attribute__((noinline)) void spin(long turns) { __asm__ volatile("nop\n 1: subs %0, %0, #1\n b.ne 1b" : "+r"(turns) : : "cc"); }

#define TURNS(count) long turns = count; __asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(turns) : : "cc")
__attribute__((noipa)) void light(void) { TURNS(2500000); }
__attribute__((noipa)) void heavy(void) { TURNS(7500000); }

static void functions(void) {
    for (int step = 0; step < 20; step++) {
        for (int turn = 0; turn < 8; turn++) light(), heavy();
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void ladder(int rounds) {
    for (int round = 0; round < rounds; round++)
        for (long turns = 1; turns <= 1000000; turns *= 10) {
            spin(turns);
            MPI_Barrier(MPI_COMM_WORLD);
        }
}

static void polls(void) {
    static const int COUNTS[] = {0, 1, 0, 1, 10, 100, 1000, 0, 1, 10, 100, 1000};
    int flag;
    for (unsigned i = 0; i < sizeof COUNTS / sizeof *COUNTS; i++) {
        for (int poll = 0; poll < COUNTS[i]; poll++) MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void conflict(void) {
    struct perf_event_attr event = {.size = sizeof event, .config = PERF_COUNT_HW_INSTRUCTIONS, .pinned = 1};
    int files[SLOTS];
    for (int burst = 1; burst <= 10; burst++) {
        for (int i = 0; burst == 4 && i < SLOTS; i++) files[i] = (int)syscall(SYS_perf_event_open, &event, -1, 0, -1, 0);
        spin(1000);
        for (int i = 0; burst == 6 && i < SLOTS; i++) close(files[i]);
        /* The kernel gives the counters back at its next tick, or when the thread wakes. */
        if (burst == 6) usleep(10000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void master(int workers) {
    for (int task = 0; task < TASKS + workers; task++) {
        MPI_Status status;
        for (int flag = 0; !flag;) MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &flag, &status);
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        MPI_Send(NULL, 0, MPI_INT, status.MPI_SOURCE, task < TASKS ? 1 + task * task * 37 % 1999 : STOP, MPI_COMM_WORLD);
    }
}

static void worker(void) {
    for (MPI_Status status;; spin(1000L * status.MPI_TAG)) {
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        if (status.MPI_TAG == STOP) return;
    }
}

int main(int count, char **words) {
    int rank, ranks;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (!strcmp(words[1], "ladder")) ladder(count > 2 ? atoi(words[2]) : 3);
    else if (!strcmp(words[1], "polls")) polls();
    else if (!strcmp(words[1], "conflict")) conflict();
    else if (!strcmp(words[1], "functions")) functions();
    else if (rank) worker();
    else master(ranks - 1);
    return MPI_Finalize();
}
