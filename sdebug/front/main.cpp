// The sdebug on the PATH. `run` comes before every rank, so it is here, in a program that links to libc
// alone. All other commands are in a program that loads Slurm's library.

#include <libgen.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>

#include "debugger_stop/model/recording.hpp"
#include "sdebug/front/run.hpp"

namespace {

using Path = std::array<char, PATH_MAX>;

Path in_plugin_folder(const char* name) {
    Path self{};
    Path path{};
    if (readlink("/proc/self/exe", self.data(), self.size() - 1) > 0)
        std::snprintf(path.data(), path.size(), "%s/%s/%s", dirname(self.data()), PLUGIN_FOLDER, name);
    // A container that has the plugin's folder may lack ours, and so could not follow "bin/..".
    Path direct{};
    return realpath(path.data(), direct.data()) != nullptr ? direct : path;
}

}  // namespace

int main(int argc, char** argv) {
    using namespace debugger_stop;
    if (argc > 1 && argv[1] == std::string_view("run")) {
        const Path recorder = in_plugin_folder(recording::library_name);
        if (const auto status = run_as_rank(std::span(argv, argc).subspan(2), recorder.data()))
            return *status;
    }
    const Path program = in_plugin_folder("sdebug");
    execv(program.data(), argv);
    std::fprintf(stderr, "sdebug: cannot run %s: %s\n", program.data(), std::strerror(errno));
    return EXIT_FAILURE;
}
