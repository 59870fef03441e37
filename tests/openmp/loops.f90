! Loops, a lock and tasks in Fortran. It prints a sum, and how often it has called `first`.
module items
  implicit none
  integer :: calls = 0, spare = 0
contains
  subroutine first() bind(c)
    !$omp atomic
    calls = calls + 1
  end subroutine

  subroutine second() bind(c)
    !$omp atomic
    spare = spare + 1
  end subroutine

  subroutine item(i)
    integer, intent(in) :: i
    integer :: k
    do k = 0, mod(7 * i, 5)
      call first()
      call second()
    end do
  end subroutine
end module

program loops
  use items
  use omp_lib
  implicit none
  integer :: i, total = 0, values(20) = 1
  integer(omp_lock_kind) :: lock
  call omp_init_lock(lock)
  !$omp parallel
  !$omp do schedule(dynamic) reduction(+:total)
  do i = 20, 1, -1
    call item(i)
    total = total + i
  end do
  !$omp workshare
  values = 2 * values
  !$omp end workshare
  call omp_set_lock(lock)
  call item(omp_get_thread_num())
  call omp_unset_lock(lock)
  !$omp end parallel
  print '(i0, 1x, i0)', total + sum(values), calls
end program
