# Commands for a gdb that is attached to an srun with debugger-stop's options:
#   gdb -p PID -x /usr/share/debugger-stop/srun.gdb

define ranks
  set $rank = 0
  printf "%6s  %-16s %8s  %s\n", "RANK", "NODE", "PID", "EXECUTABLE"
  while $rank < MPIR_proctable_size
    set $task = MPIR_proctable[$rank]
    printf "%6d  %-16s %8d  ", $rank, $task.host_name, $task.pid
    # Unlike printf, output escapes the control characters that a path may hold.
    with print address off -- with print elements unlimited -- with print repeats unlimited -- output $task.executable_name
    echo \n
    set $rank = $rank + 1
  end
end
document ranks
List the node, pid and program of each rank of this srun's step.
end

define continue-ranks
  set var MPI2DD_info.debugger_flags |= 1
  detach
end
document continue-ranks
Continue the stopped ranks that no debugger has, and detach from srun so that it can carry their output.
end
