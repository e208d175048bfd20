#include "spank/job_environment.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>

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

/// To a list with colons, unless that has it already.
void append(spank_t spank, const char* variable, const char* item) {
    const char* old = value_in(environment_of_task(spank), variable);
    if (old != nullptr && std::strstr(old, item) != nullptr) return;
    const bool is_first = old == nullptr || *old == '\0';
    char* longer = nullptr;
    if (asprintf(&longer, "%s%s%s", is_first ? "" : old, is_first ? "" : ":", item) < 0) return;
    spank_setenv(spank, variable, longer, 1);
    std::free(longer);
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
    // It comes last, so that another tool reaches it whichever way that looks for MPI's functions.
    append(spank, "LD_PRELOAD", installed_path(recording::library_name).data());
    // For a program that has replaced the recorder's __asan_default_options with its own.
    append(spank, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

}  // namespace debugger_stop
