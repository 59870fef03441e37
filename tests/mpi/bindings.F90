! The same calls through each of Fortran's bindings, which -DHEADER, -DMODULE or -DF08 chooses.
program bindings
#if defined(F08)
  use mpi_f08
  type(MPI_Request) :: request
#elif defined(MODULE)
  use mpi
  integer :: request
#else
  include 'mpif.h'
  integer :: request
#endif
  integer :: rank, error, values(4)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  values = rank
  call MPI_Barrier(MPI_COMM_WORLD, error)
  if (rank == 0) then
    call MPI_Send(values, 4, MPI_INTEGER, 1, 7, MPI_COMM_WORLD, error)
  else
    call MPI_Irecv(values, 4, MPI_INTEGER, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, request, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  end if
  call MPI_Allreduce(MPI_IN_PLACE, values, 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
  if (values(1) /= 0) stop 1
end program
