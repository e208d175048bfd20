#pragma once

#include <array>
#include <climits>

namespace debugger_stop {

/// The arguments on the plugin's line in plugstack.conf.
struct Site {
    Site(int argc, char** argv);

    const char* timeout = nullptr;
    bool attach_all_steps = false;
    const char* unknown_argument = nullptr;
};

using Path = std::array<char, PATH_MAX>;

/// Where another part of this installation is, given its path from the plugin's folder.
Path installed_path(const char* from_plugin_folder);

}  // namespace debugger_stop
