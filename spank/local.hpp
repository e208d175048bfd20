// The plugin in srun: collects the options and, if there are any, loads the starter.
#pragma once

#include "spank/site.hpp"
#include "spank/spank.hpp"

namespace debugger_stop::local {

void init(spank_t spank);
void init_post_opt(const Site& site, unsigned plugstack_lines);
void user_init(spank_t spank);
void exit();

}  // namespace debugger_stop::local
