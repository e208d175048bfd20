// The plugin in slurmstepd: hands a step's tasks to the helper, if the step's srun asked for that.
#pragma once

#include "spank/site.hpp"
#include "spank/spank.hpp"

namespace debugger_stop::remote {

void init(spank_t spank);
void init_post_opt(spank_t spank, const Site& site);
void task_init_privileged();
void task_post_fork(spank_t spank);
void task_init(spank_t spank, const Site& site);
void task_exit(spank_t spank);

}  // namespace debugger_stop::remote
