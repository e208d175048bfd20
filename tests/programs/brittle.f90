! Usage: brittle WAY, where WAY is stop, bounds or segv.
program brittle
  implicit none
  character(len=8) :: way
  call get_command_argument(1, way)
  call crack(way, len_trim(way))
contains
  subroutine crack(how, place)
    character(len=*), intent(in) :: how
    integer, intent(in) :: place
    integer :: cells(4)
    if (how == 'stop') error stop 4
    if (how == 'segv') call kill(getpid(), 11)
    cells(place) = 1
    print *, cells(place)
  end subroutine
end program
