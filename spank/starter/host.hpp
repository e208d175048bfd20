// What the program that reports on a launch provides: srun, a coordinator, or `sdebug watch`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace debugger_stop::host {

/// A line on standard error, unless srun is --quiet.
void say(std::string_view line);
void complain(std::string_view line);

/// Lines on standard error, even if srun is --quiet.
void report(const std::vector<std::string>& lines);

/// Where another part of this installation is, given its path from the plugin's folder.
std::string installed_path(std::string_view from_plugin_folder);

}  // namespace debugger_stop::host
