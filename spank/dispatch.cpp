// The plugin's entry points. Each only routes a callback to the file for its context.
//
// Slurm ignores the result of a callback when the plugin is `optional`, and may drain the node for one when
// it is `required`. So failures end the step by other means, and every callback returns success.

#include "spank/local.hpp"
#include "spank/remote.hpp"
#include "spank/site.hpp"
#include "spank/spank.hpp"

namespace local = debugger_stop::local;
namespace remote = debugger_stop::remote;
using debugger_stop::Site;

namespace {

unsigned lines = 0;  ///< Those in plugstack.conf that name this plugin.

/// Slurm loads one copy however many lines there are, and calls each callback once a line. Only the first
/// counts.
template <auto callback>
bool is_repeat() {
    static unsigned calls = 0;
    return lines > 1 && calls++ % lines != 0;
}

}  // namespace

extern "C" {

// In C++ a constant is exported only if it is declared extern.
extern const char plugin_name[], plugin_type[];
extern const unsigned int plugin_version, spank_plugin_version;
SPANK_PLUGIN(debugger_stop, 1)

int slurm_spank_init(spank_t spank, int /*argc*/, char** /*argv*/) {
    if (++lines > 1) return ESPANK_SUCCESS;
    if (spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR) local::init(spank);
    if (spank_context() == S_CTX_REMOTE) remote::init(spank);
    return ESPANK_SUCCESS;
}

int slurm_spank_init_post_opt(spank_t spank, int argc, char** argv) {
    if (is_repeat<slurm_spank_init_post_opt>()) return ESPANK_SUCCESS;
    if (spank_context() == S_CTX_LOCAL) local::init_post_opt(Site(argc, argv), lines);
    if (spank_context() == S_CTX_ALLOCATOR) local::export_to_job(Site(argc, argv));
    if (spank_context() == S_CTX_REMOTE) remote::init_post_opt(spank, Site(argc, argv));
    return ESPANK_SUCCESS;
}

int slurm_spank_local_user_init(spank_t spank, int /*argc*/, char** /*argv*/) {
    if (is_repeat<slurm_spank_local_user_init>()) return ESPANK_SUCCESS;
    local::user_init(spank);
    return ESPANK_SUCCESS;
}

int slurm_spank_task_init_privileged(spank_t /*spank*/, int /*argc*/, char** /*argv*/) {
    if (is_repeat<slurm_spank_task_init_privileged>()) return ESPANK_SUCCESS;
    remote::task_init_privileged();
    return ESPANK_SUCCESS;
}

int slurm_spank_task_post_fork(spank_t spank, int /*argc*/, char** /*argv*/) {
    if (is_repeat<slurm_spank_task_post_fork>()) return ESPANK_SUCCESS;
    remote::task_post_fork(spank);
    return ESPANK_SUCCESS;
}

int slurm_spank_task_init(spank_t spank, int argc, char** argv) {
    if (is_repeat<slurm_spank_task_init>()) return ESPANK_SUCCESS;
    remote::task_init(spank, Site(argc, argv));
    return ESPANK_SUCCESS;
}

int slurm_spank_task_exit(spank_t spank, int /*argc*/, char** /*argv*/) {
    if (is_repeat<slurm_spank_task_exit>()) return ESPANK_SUCCESS;
    remote::task_exit(spank);
    return ESPANK_SUCCESS;
}

int slurm_spank_exit(spank_t /*spank*/, int /*argc*/, char** /*argv*/) {
    if (is_repeat<slurm_spank_exit>()) return ESPANK_SUCCESS;
    if (spank_context() == S_CTX_LOCAL) local::exit();
    return ESPANK_SUCCESS;
}

}  // extern "C"
