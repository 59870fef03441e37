"""The calls of bindings.F90, through mpi4py."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
values = array("i", [world.rank] * 4)
world.Barrier()
if world.rank == 0:
    world.Send(values, 1, 7)
else:
    world.Irecv(values, MPI.ANY_SOURCE, 7).Wait()
world.Allreduce(MPI.IN_PLACE, values)
world.Barrier()
assert values[0] == 0
