#include "hooks.h"

client *clients;

void add_client(client *added) {
    added->next = clients;
    clients = added;
}
