/* Wraps the calls that look for a message. A matching probe takes the message, and does the waiting for it. */

WRAP(Probe, (int peer, int tag, MPI_Comm comm, MPI_Status *status), (peer, tag, comm, status)) {
    MPI_Status own;
    if (status == MPI_STATUS_IGNORE) status = &own;
    addresses(c, peer, tag);
    enter(c);
    int result = real(source_as_logged(c->step, peer), tag, comm, status);
    if (returned(c, result)) settle_call(c, status->MPI_SOURCE);
    return result;
}

WRAP(Iprobe, (int peer, int tag, MPI_Comm comm, int *flag, MPI_Status *status), (peer, tag, comm, flag, status)) {
    MPI_Status own;
    int result = MPI_SUCCESS;
    if (status == MPI_STATUS_IGNORE) status = &own;
    addresses(c, peer, tag);
    if (!is_following) result = real(peer, tag, comm, flag, status);
    else if ((*flag = is_due(c))) result = REAL(Probe)(source_as_logged(c->step, peer), tag, comm, status);
    if (returned(c, result) && found(c, *flag)) settle_call(c, status->MPI_SOURCE);
    return result;
}

WRAP(Mprobe, (int peer, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status), (peer, tag, comm, message, status)) {
    MPI_Status own;
    if (status == MPI_STATUS_IGNORE) status = &own;
    addresses(c, peer, tag);
    enter(c);
    int result = real(source_as_logged(c->step, peer), tag, comm, message, status);
    if (returned(c, result)) received_here(c, comm, status);
    return result;
}

WRAP(Improbe, (int peer, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status),
     (peer, tag, comm, flag, message, status)) {
    MPI_Status own;
    int result = MPI_SUCCESS;
    if (status == MPI_STATUS_IGNORE) status = &own;
    addresses(c, peer, tag);
    if (!is_following) result = real(peer, tag, comm, flag, message, status);
    else if ((*flag = is_due(c))) result = REAL(Mprobe)(source_as_logged(c->step, peer), tag, comm, message, status);
    else *message = MPI_MESSAGE_NULL;
    if (returned(c, result) && found(c, *flag)) received_here(c, comm, status);
    return result;
}
