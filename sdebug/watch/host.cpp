#include "spank/starter/host.hpp"

#include <unistd.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"
#include "sdebug/commands/output.hpp"
#include "sdebug/watch/watch.hpp"

namespace debugger_stop::host {

/// A reader that has gone must not end us while a rank is held.
void report(const std::vector<std::string>& lines) {
    std::string text;
    for (const std::string& line : lines)
        text += fmt::format("debugger-stop: {}\n", printable(in_terms_of_watch(line)));
    std::ignore = write_all(STDOUT_FILENO, text);
}

void say(std::string_view line) { warn(printable(in_terms_of_watch(line))); }

void complain(std::string_view line) { say(line); }

std::string installed_path(std::string_view from_plugin_folder) {
    return installed_beside_us(from_plugin_folder);
}

}  // namespace debugger_stop::host
