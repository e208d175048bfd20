! Usage: stall-fortran CASE, with some of stall.c's cases, and "tags". F08 chooses the binding.
program stall
#ifdef F08
  use mpi_f08
#else
  use mpi
#endif
  implicit none
#ifdef F08
  type(MPI_Request) :: requests(1)
#else
  integer :: requests(1)
#endif
  integer, parameter :: length = 200000
  double precision, save :: mine(length), sums(length)
  double precision, volatile :: sink
  character(16) :: chosen
  integer :: rank, error, i

  call get_command_argument(1, chosen)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  print '(a)', 'ready'
  flush(6)
  if (chosen == 'tags' .and. rank == 0) then
    call MPI_Irecv(mine, 1, MPI_DOUBLE_PRECISION, 1, 7, MPI_COMM_WORLD, requests(1), error)
    call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE, error)  ! tags
  end if
  if (chosen == 'tags' .and. rank == 1) call MPI_Ssend(mine, 1, MPI_DOUBLE_PRECISION, 0, 8, MPI_COMM_WORLD, error)
  do
    if (chosen == 'mismatch' .and. rank == 2) then
      call MPI_Bcast(mine, 1, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD, error)  ! mismatch
    else if (chosen == 'fifo' .and. rank == 2) then
      call execute_command_line('rm -f restart.fifo; mkfifo restart.fifo')
      open(10, file='restart.fifo', action='read')  ! fifo
    else if (chosen == 'slow' .and. rank == 2) then
      do i = 1, 300000000; sink = i; end do  ! slow
    end if
    call MPI_Allreduce(mine, sums, length, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)  ! reduce
  end do
end program
