// The plugin in srun, sbatch and salloc: collects the options and, if there are any, loads the starter.
#pragma once

#include "spank/site.hpp"
#include "spank/spank.hpp"

namespace debugger_stop::local {

void init(spank_t spank);
void init_post_opt(const Site& site, unsigned plugstack_lines);
/// In sbatch and salloc, whose options become the variables of all that runs in the job.
void export_to_job(const Site& site);
void user_init(spank_t spank);
void exit();

}  // namespace debugger_stop::local
