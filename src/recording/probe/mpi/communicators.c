#include "communicators.h"

#include <stdlib.h>

#include "../core/log.h"

/* The attribute that holds a communicator's number. */
static int keyval;
static int communicator_count;
static MPI_Group (*group_of_world)(void);

/* Logs the members as stretches of evenly spaced ranks. */
static int define_members(const int ranks[], int size, lineage from) {
    lock_definitions();
    int id = communicator_count++;
    for (int i = 0, n; i < size; i += n) {
        int stride = i + 1 < size ? ranks[i + 1] - ranks[i] : 0;
        for (n = 1; i + n < size && ranks[i + n] - ranks[i + n - 1] == stride;) n++;
        define(&(members_record){
            .kind = MEMBERS, .communicator = id, .first = ranks[i], .stride = stride, .count = n,
            .is_late = from.is_late, .parent_number = from.parent + 1, .tag = from.tag});
    }
    unlock_definitions();
    return id;
}

int define_like(MPI_Comm comm, lineage from) {
    int is_inter = 1, size = 0;
    if (!process.is_tracing || comm == MPI_COMM_NULL || PMPI_Comm_test_inter(comm, &is_inter) || is_inter) return NONE;
    PMPI_Comm_size(comm, &size);
    int *places = malloc(2 * (size_t)size * sizeof(int));
    if (!places) {
        give_up();
        return NONE;
    }
    int *ranks = places + size;
    for (int i = 0; i < size; i++) places[i] = i;
    MPI_Group group, world = group_of_world();
    PMPI_Comm_group(comm, &group);
    PMPI_Group_translate_ranks(group, size, places, world, ranks);
    PMPI_Group_free(&group);
    PMPI_Group_free(&world);
    int id = define_members(ranks, size, from);
    free(places);
    return id;
}

void label_communicator(MPI_Comm comm, int id) {
    if (id != NONE) PMPI_Comm_set_attr(comm, keyval, (void *)(intptr_t)id);
}

int define_communicator(MPI_Comm comm, lineage from) {
    int id = define_like(comm, from);
    label_communicator(comm, id);
    return id;
}

int id_of(MPI_Comm comm) {
    void *id;
    int is_set = 0;
    if (!process.is_tracing) return NONE;
    PMPI_Comm_get_attr(comm, keyval, &id, &is_set);
    return is_set ? (int)(intptr_t)id : define_communicator(comm, (lineage){.parent = NONE, .is_late = 1});
}

void open_communicators(MPI_Group (*world_group)(void)) {
    group_of_world = world_group;
    if (process.is_tracing) PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
}
