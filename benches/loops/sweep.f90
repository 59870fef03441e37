! Two loops in one burst: `stream` runs over 192 MB, and `divide` stays in the cache.
module sweeps
contains
  subroutine stream(n, y, x)
    integer :: n, i
    real(8) :: y(n), x(n)
    do i = 1, n
      y(i) = y(i) + 0.3d0 * x(i)
    end do
  end subroutine

  subroutine divide(n, y, x)
    integer :: n, i
    real(4) :: y(n), x(n)
    do i = 1, n
      y(i) = 1.7 / sqrt(x(i))
    end do
  end subroutine
end module

program sweep
  use mpi
  use sweeps
  integer, parameter :: long = 12000000, short = 1000
  real(8), allocatable :: a(:), b(:)
  real(4) :: c(short), d(short)
  integer :: step, pass, failure
  call MPI_Init(failure)
  allocate(a(long), b(long))
  a = 1
  b = 2
  d = [(1 + pass / 977.0, pass = 1, short)]
  do step = 1, 10
    call MPI_Barrier(MPI_COMM_WORLD, failure)
    call stream(long, a, b)
    do pass = 1, 5000
      call divide(short, c, d)
    end do
  end do
  print *, "sum", sum(a), sum(c)
  call MPI_Finalize(failure)
end program
