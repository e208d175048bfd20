#include "spank/site.hpp"

#include <dlfcn.h>
#include <libgen.h>

#include <cstdio>
#include <cstdlib>
#include <span>
#include <string_view>

namespace debugger_stop {

Site::Site(int argc, char** argv) {
    constexpr std::string_view timeout_is = "timeout=";
    for (const std::string_view argument : std::span(argv, argc)) {
        if (argument.starts_with(timeout_is)) {
            timeout = argument.data() + timeout_is.size();
        } else if (argument == "attach=all-steps") {
            attach_all_steps = true;
        } else {
            unknown_argument = argument.data();
        }
    }
}

Path installed_path(const char* from_plugin_folder) {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&installed_path), &self);
    // Sites often link the plugin into Slurm's PluginDir.
    Path plugin{};
    Path result{};
    if (realpath(self.dli_fname, plugin.data()) != nullptr) {
        std::snprintf(result.data(), result.size(), "%s/%s", dirname(plugin.data()), from_plugin_folder);
    }
    return result;
}

}  // namespace debugger_stop
