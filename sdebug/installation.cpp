#include "sdebug/installation.hpp"

#include <fmt/core.h>

#include "debugger_stop/child.hpp"
#include "debugger_stop/text.hpp"

namespace debugger_stop {

Finding check_plugin() try {
    const std::string help = run_to_end({"srun", "--help"}).output;
    if (help.find("--debugger-stop") != std::string::npos) {
        return {"plugin", Finding::Grade::ok,
                fmt::format("loads in {}", trim(run_to_end({"srun", "--version"}).output))};
    }
    for (const std::string_view line : split(help, "\n")) {
        if (line.find("debugger_stop.so") == std::string_view::npos) continue;
        return {"plugin", Finding::Grade::fault,
                fmt::format("{}; install a build for this release of Slurm", line)};
    }
    return {
        "plugin", Finding::Grade::fault,
        "Slurm does not load it; have plugstack.conf include debugger-stop.conf, and check the path in that"};
} catch (const std::exception& error) {
    return {"plugin", Finding::Grade::fault, fmt::format("{}; install Slurm's commands", error.what())};
}

Finding check_program(const std::string& name, std::string_view need) try {
    const std::string version = run_to_end({name, "--version"}).output;
    return {name, Finding::Grade::ok, version.substr(0, version.find('\n'))};
} catch (const std::exception& error) {
    return {name, Finding::Grade::fault, fmt::format("{}; install it: {}", error.what(), need)};
}

}  // namespace debugger_stop
