#include "holders.h"

#include <stdlib.h>

#include "steering.h"

static int has_world, is_lent;

#ifdef HAS_CALLS_OF_MPI_4
static MPI_Session *sessions;
static int session_count;

static void add_session(const MPI_Session *added) {
    MPI_Session *longer = realloc(sessions, (size_t)(session_count + 1) * sizeof *added);
    if (!longer) return (void)give_up();
    sessions = longer;
    sessions[session_count++] = *added;
}

static void remove_session(const MPI_Session *removed) {
    for (int i = 0; i < session_count; i++)
        if (sessions[i] == *removed) sessions[i--] = sessions[--session_count];
}

static MPI_Group group_in_session(const char *name) {
    MPI_Group group = MPI_GROUP_EMPTY;
    if (session_count) PMPI_Group_from_session_pset(sessions[0], name, &group);
    return group;
}

static void lend_from_session(void) {
    MPI_Comm self;
    MPI_Group group = group_in_session("mpi://SELF");
    REAL(Comm_create_from_group)(group, "burstlake", MPI_INFO_NULL, MPI_ERRORS_RETURN, &self);
    steering.initialized(self);
    PMPI_Comm_free(&self);
    PMPI_Group_free(&group);
}
#else
enum { session_count = 0 };
static void add_session(const void *added) { (void)added; }
static void remove_session(const void *removed) { (void)removed; }
static MPI_Group group_in_session(const char *name) { return (void)name, MPI_GROUP_EMPTY; }
static void lend_from_session(void) {}
#endif

int holder_count(void) { return has_world + session_count; }

void add_holder(holder added) {
    if (added.session) add_session(added.session);
    else has_world = 1;
}

void remove_holder(holder removed) {
    if (is_lent) TELL(finalizing);
    is_lent = 0;
    if (removed.session) remove_session(removed.session);
    else has_world = 0;
}

MPI_Group group_of_all(void) {
    MPI_Group group;
    if (!has_world) return group_in_session("mpi://WORLD");
    PMPI_Comm_group(MPI_COMM_WORLD, &group);
    return group;
}

void lend_communicator(void) {
    if (is_lent || !holder_count() || !steering.initialized) return;
    is_lent = 1;
    if (has_world) steering.initialized(MPI_COMM_SELF);
    else lend_from_session();
}
