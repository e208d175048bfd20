! With an argument, waits for ever in a module's procedure.
module plates
  implicit none
contains
  subroutine diffuse(steps)
    integer, intent(in) :: steps
    print '(a)', 'ready'
    flush (6)
    if (steps > 0) call sleep(600)
  end subroutine
end module

subroutine warm_up()
  use plates
  implicit none
  call diffuse(command_argument_count())
end subroutine

program heat
  implicit none
  call warm_up()
end program
