// Finds MPI's own functions. The recorder links to no MPI.
#pragma once

namespace debugger_stop::recorder {

/// Where a caller's symbols come from. 0 is the program's own scope. Libraries that were opened with
/// RTLD_LOCAL, as Python opens its extensions, may each have another MPI, or stubs for one; those are
/// numbered from 1.
using Scope = unsigned;
inline constexpr Scope most_scopes = 8;

/// Of the library that has this code, for a symbol that the program's own scope lacks.
Scope local_scope_of(const void* caller);

/// What `name` would mean there without the recorder. Null if nothing else defines it.
void* find_next(Scope scope, const char* name);

/// As the program sees it: that has its own copy of each library variable that it uses.
void* find_variable(Scope scope, const char* name);

bool are_in_one_file(const void* one, const void* other);

}  // namespace debugger_stop::recorder
