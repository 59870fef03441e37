#include "hooks.h"

static void do_nothing(void) {}

client *clients;
edge_hooks edges = {do_nothing, do_nothing, do_nothing};

void add_client(client *added) {
    added->next = clients;
    clients = added;
}
