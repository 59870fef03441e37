/* For programs that make every wrapped call of a family on three ranks, and write down what a trace must say of each.
 *
 * RANK.calls gets the call, its root, and the bytes sent and received. RANK.messages gets what the rank has sent. With
 * -DLARGE, the calls that have counts are made in MPI 4's forms for large ones. */
#include <assert.h>
#include <mpi.h>
#include <stdio.h>

#ifdef LARGE
typedef MPI_Count count_type;
typedef MPI_Aint place_type;
#define SIZED(name) MPI_##name##_c
#else
typedef int count_type;
typedef int place_type;
#define SIZED(name) MPI_##name
#endif

#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
#define HAS_MPI_4
#endif

enum { RANKS = 3, NO = -1 };

/* All calls go through `ring`, whose ranks are not those of the world. */
static MPI_Comm ring;
static int me, next, before;
static FILE *calls, *messages;

static int in_world(int member) { return (member + RANKS - 1) % RANKS; }

static void field(int value) { fprintf(calls, value == NO ? "," : ",%d", value); }

static void expect(const char *name, int root, int sent, int received) {
    fprintf(calls, "MPI_%s", name);
    field(root == NO ? NO : in_world(root));
    field(sent);
    field(received);
    fputc('\n', calls);
}

static void expect_plain(const char *name) { expect(name, NO, NO, NO); }
static void expect_message(int to, int tag, int bytes) { fprintf(messages, "%d,%d,%d\n", in_world(to), tag, bytes); }

/* Makes a call of which a trace has only the name. */
#define PLAIN(name, ...) (MPI_##name(__VA_ARGS__), expect_plain(#name))
#define PLAIN_SIZED(name, ...) (SIZED(name)(__VA_ARGS__), expect_plain(#name))

static void barrier(void) {
    MPI_Barrier(ring);
    expect("Barrier", NO, 0, 0);
}

static FILE *file_of(int rank, const char *ending) {
    char name[32];
    snprintf(name, sizeof name, "%d.%s", rank, ending);
    return fopen(name, "w");
}

static void make_calls(void);

int main(int argc, char **argv) {
    int rank, level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    calls = file_of(rank, "calls");
    messages = file_of(rank, "messages");
    expect_plain("Init_thread");
    me = (rank + 1) % RANKS;
    next = (me + 1) % RANKS;
    before = (me + RANKS - 1) % RANKS;
    PLAIN(Comm_split, MPI_COMM_WORLD, 0, me, &ring);
    make_calls();
    PLAIN(Finalize);
    return fclose(calls) | fclose(messages);
}
