/* Wraps the calls that look for a message. A matching probe takes the message, and does the waiting for it. */
#include "wrap.h"

#include "steering.h"
#include "transfers.h"

WRAP(Probe, (int peer, int tag, MPI_Comm comm, MPI_Status *status), (peer, tag, comm, status)) {
    MPI_Status own;
    if (status == MPI_STATUS_IGNORE) status = &own;
    addresses(c, peer, tag);
    enter(c);
    int result = real(source_for(peer), tag, comm, status);
    if (took_effect(c, result)) TELL(settled, c, status->MPI_SOURCE);
    return result;
}

WRAP(Iprobe, (int peer, int tag, MPI_Comm comm, int *flag, MPI_Status *status), (peer, tag, comm, flag, status)) {
    MPI_Status own;
    if (status == MPI_STATUS_IGNORE) status = &own;
    addresses(c, peer, tag);
    origin from = {peer, tag, comm};
    int result = steering.iprobe ? steering.iprobe(c, from, flag, status) : real(peer, tag, comm, flag, status);
    if (FINDS(c, result, *flag)) TELL(settled, c, status->MPI_SOURCE);
    return result;
}

WRAP(Mprobe, (int peer, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status), (peer, tag, comm, message, status)) {
    MPI_Status own;
    if (status == MPI_STATUS_IGNORE) status = &own;
    addresses(c, peer, tag);
    enter(c);
    int result = real(source_for(peer), tag, comm, message, status);
    if (took_effect(c, result)) received_here(c, comm, status);
    return result;
}

WRAP(Improbe, (int peer, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status),
     (peer, tag, comm, flag, message, status)) {
    MPI_Status own;
    if (status == MPI_STATUS_IGNORE) status = &own;
    addresses(c, peer, tag);
    origin from = {peer, tag, comm};
    int result =
        steering.improbe ? steering.improbe(c, from, flag, message, status) : real(peer, tag, comm, flag, message, status);
    if (FINDS(c, result, *flag)) received_here(c, comm, status);
    return result;
}
