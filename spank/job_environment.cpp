#include "spank/job_environment.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "debugger_stop/model/preload.hpp"
#include "debugger_stop/model/recording.hpp"
#include "debugger_stop/slurm/step_id.hpp"
#include "spank/site.hpp"

namespace debugger_stop {
namespace {

const char* value_in(char** environment, const char* name) {
    const std::size_t length = std::strlen(name);
    for (; *environment != nullptr; ++environment) {
        if (std::strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    }
    return nullptr;
}

}  // namespace

char** environment_of_task(spank_t spank) {
    char** environment = nullptr;
    spank_get_item(spank, S_JOB_ENV, &environment);
    return environment;
}

OptionValues options_of_script(spank_t spank) {
    std::uint32_t step = 0;
    spank_get_item(spank, S_JOB_STEPID, &step);
    if (step != StepId::batch && step != StepId::interactive) return {};
    return OptionValues::from_variables(
        [&](const char* name) { return value_in(environment_of_task(spank), name); });
}

void preload_recorder(spank_t spank) {
    preload_recorder(
        installed_path(recording::library_name).data(),
        [&](const char* name) { return value_in(environment_of_task(spank), name); },
        [&](const char* name, const char* text) { spank_setenv(spank, name, text, 1); });
}

}  // namespace debugger_stop
