// Finds MPI's own functions. The recorder links to no MPI.
#pragma once

namespace debugger_stop::recorder {

/// What `name` would mean to its caller without the recorder. Null if nothing else defines it.
void* find_next(const char* name);

/// As the program sees it: that has its own copy of each library variable that it uses.
void* find_variable(const char* name);

bool are_in_one_file(const void* one, const void* other);

}  // namespace debugger_stop::recorder
