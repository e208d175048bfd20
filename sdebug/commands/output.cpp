#include "sdebug/commands/output.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/os/file.hpp"

namespace debugger_stop {

void print(std::string_view text) {
    if (write_all(STDOUT_FILENO, text)) return;
    if (errno == EPIPE) _exit(128 + SIGPIPE);
    throw_errno("cannot write the output");
}

void warn(std::string_view line) {
    std::ignore = write_all(STDERR_FILENO, fmt::format("sdebug: {}\n", line));
}

std::string read_source(const std::string& path) {
    constexpr std::size_t largest_file = 16 << 20;
    return read_to_end(open_to_read(path).get(), largest_file).value_or("");
}

ExitStatus conclude(const Snapshot& snapshot) {
    const std::vector<Gap> gaps = snapshot.missing.gaps();
    for (const Gap& gap : gaps) warn(fmt::format("{}: {}", gap.ranks.described(), printable(gap.reason)));
    for (const auto& [path, reason] : snapshot.unread_files)
        warn(fmt::format("the frames in {} have no names: {}", printable(path), printable(reason)));
    if (gaps.empty() && snapshot.unread_files.empty()) return ExitStatus::done;
    return snapshot.chosen().without(snapshot.missing.ranks()).empty() ? ExitStatus::failed
                                                                       : ExitStatus::partly_done;
}

}  // namespace debugger_stop
