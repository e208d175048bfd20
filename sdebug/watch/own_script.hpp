#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

namespace debugger_stop {

/// The job script that has started us, under sbatch, salloc or srun. Its `wait` must never wait for us in
/// vain. To look at its processes costs neither a call to the controller nor a step number.
class OwnScript {
public:
    /// What its processes do, apart from sdebug and the readers of that one's output.
    struct Activity {
        bool has_launcher = false;
        bool has_earlier_command = false;  ///< It went into the background before us.
        bool has_later_command = false;
    };

    /// Nothing at a prompt, or outside a job.
    static std::optional<OwnScript> find();

    Activity activity() const;

private:
    std::vector<pid_t> line_;  ///< From us up to the script.
};

}  // namespace debugger_stop
