#include "sdebug/installation.hpp"

#include <fmt/format.h>

#include "debugger_stop/side_step.hpp"
#include "debugger_stop/text.hpp"

namespace debugger_stop {
namespace {

std::string ask_srun(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), "srun");
    return run_to_end(std::move(arguments), environment_for_srun()).output;
}

/// Joined into one, or empty.
std::string lines_with(std::string_view part, std::string_view text) {
    auto lines = split(text, "\n");
    std::erase_if(lines, [&](std::string_view line) { return line.find(part) == std::string_view::npos; });
    return fmt::format("{}", fmt::join(lines, "; "));
}

/// Empty if the plugin is loaded.
std::string why_not_loaded(std::string_view help) {
    if (!lines_with("--debugger-stop", help).empty()) return "";
    if (const std::string lines = lines_with("debugger_stop.so", help); !lines.empty())
        return lines + "; install the plugin at that path, built for this release of Slurm";
    if (const std::string lines = lines_with("spank: ", help); !lines.empty())
        return lines + "; mend that file";
    return "Slurm does not load it; plugstack.conf, beside slurm.conf, must include debugger-stop.conf, and "
           "that "
           "must have the plugin's path: see debugger-stop(8)";
}

}  // namespace

Finding check_plugin() try {
    std::string fault = why_not_loaded(ask_srun({"--help"}));
    // This loads the starter and reads the site's arguments, but submits nothing.
    if (fault.empty())
        fault = lines_with("debugger-stop: ", ask_srun({"--debugger-stop", "--test-only", "true"}));
    if (!fault.empty()) return {"plugin", Finding::Grade::fault, fault};
    return {"plugin", Finding::Grade::ok, "loads in " + lines_with("slurm", ask_srun({"--version"}))};
} catch (const std::exception& error) {
    return {"plugin", Finding::Grade::fault, fmt::format("{}; install Slurm's commands", error.what())};
}

Finding check_program(const std::string& name, std::string_view need) try {
    const std::string version = lines_with("GNU " + name, run_to_end({name, "--version"}).output);
    return {name, Finding::Grade::ok, version.empty() ? "runs" : version};
} catch (const std::exception& error) {
    return {name, Finding::Grade::fault, fmt::format("{}; install it: {}", error.what(), need)};
}

}  // namespace debugger_stop
