! Heat in a rod, with MPI. One cell of rank 2 turns to NaN in the third sweep. At the end rank 0 waits for ever.
module physics
  implicit none
  type cell_range
    integer :: first, last
    real(8), allocatable :: U(:)
  end type
  integer :: Sweep
contains
  subroutine smooth(u, me)
    use, intrinsic :: ieee_arithmetic
    real(8), intent(inout) :: u(0:)
    integer, intent(in) :: me
    u(1) = u(1) + 1  ! first
    if (me == 2 .and. sweep == 3) u(7) = ieee_value(u(7), ieee_quiet_nan)  ! spoil
    u(0) = u(1)  ! after
  end subroutine
end module

program rod
  use mpi
  use physics
  implicit none
  type(cell_range) :: part
  integer :: me, error, total
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, me, error)
  part%first = 100 * me
  part%last = part%first + 99
  allocate (part%u(part%first:part%last), source=0.5d0)
  do sweep = 1, 5
    call MPI_Allreduce(me, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)  ! reduce
    call smooth(part%u, me)
  end do
  if (me == 0) call MPI_Recv(total, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)  ! receive
  call MPI_Finalize(error)  ! finalize
end program
