#include "spank/starter/host.hpp"

#include <unistd.h>

#include <tuple>

#include <fmt/format.h>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"

namespace debugger_stop::host {

void report(const std::vector<std::string>& lines) {
    std::string text;
    for (const std::string& line : lines) text += fmt::format("debugger-stop: {}\n", printable(line));
    std::ignore = write_all(STDERR_FILENO, text);
}

void say(std::string_view line) { report({std::string(line)}); }

void complain(std::string_view line) { say(fmt::format("error: {}", line)); }

std::string installed_path(std::string_view from_plugin_folder) {
    return installed_beside_us(fmt::format("{}/{}", PLUGIN_FOLDER, from_plugin_folder));
}

}  // namespace debugger_stop::host
