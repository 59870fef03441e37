/* Numbers the communicators of a rank. */

/* Logs the members as stretches of world ranks. The reader knows a communicator by them and by the order of creation. */
static int define(MPI_Comm comm, int is_late) {
    int is_inter = 1, size = 0;
    if (!is_tracing || comm == MPI_COMM_NULL || PMPI_Comm_test_inter(comm, &is_inter) || is_inter) return NONE;
    PMPI_Comm_size(comm, &size);
    int *places = malloc(2 * (size_t)size * sizeof(int));
    if (!places) return give_up(), NONE;
    int *ranks = places + size;
    for (int i = 0; i < size; i++) places[i] = i;
    MPI_Group group, world;
    PMPI_Comm_group(comm, &group), PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_translate_ranks(group, size, places, world, ranks);
    PMPI_Group_free(&group), PMPI_Group_free(&world);
    lock();
    int id = communicator_count++;
    for (int i = 0, n; i < size; i += n) {
        int stride = i + 1 < size ? ranks[i + 1] - ranks[i] : 0;
        for (n = 1; i + n < size && ranks[i + n] - ranks[i + n - 1] == stride;) n++;
        append(&communicators, (record){
            .kind = MEMBERS, .communicator = id, .first = ranks[i], .stride = stride, .count = n, .is_late = is_late});
    }
    unlock();
    free(places);
    PMPI_Comm_set_attr(comm, keyval, (void *)(intptr_t)id);
    return id;
}

static int id_of(MPI_Comm comm) {
    void *id;
    int is_set = 0;
    if (!is_tracing) return NONE;
    PMPI_Comm_get_attr(comm, keyval, &id, &is_set);
    return is_set ? (int)(intptr_t)id : define(comm, 1);
}

#define CREATES(function, parameters, arguments) WRAP(function, parameters, arguments, define(*made, 0))
CREATES(Comm_dup, (MPI_Comm comm, MPI_Comm *made), (comm, made))
CREATES(Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm *made), (comm, color, key, made))
CREATES(Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made), (comm, type, key, info, made))
CREATES(Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm *made), (comm, group, made))
CREATES(Cart_create, (MPI_Comm comm, int n, const int sizes[], const int wraps[], int reorder, MPI_Comm *made),
        (comm, n, sizes, wraps, reorder, made))
CREATES(Cart_sub, (MPI_Comm comm, const int kept[], MPI_Comm *made), (comm, kept, made))
