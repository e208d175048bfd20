#include "sdebug/commands/output.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/formats/json.hpp"
#include "debugger_stop/os/file.hpp"

namespace debugger_stop {
namespace {

void print_error(std::string_view text) { std::ignore = write_all(STDERR_FILENO, text); }

}  // namespace

void print(std::string_view text) {
    if (write_all(STDOUT_FILENO, text)) return;
    if (errno == EPIPE) _exit(128 + SIGPIPE);
    throw_errno("cannot write the output");
}

void warn(std::string_view line) { print_error(fmt::format("sdebug: {}\n", line)); }

ExitStatus conclude(const Missing& missing, const RankSet& chosen) {
    const std::vector<Gap> gaps = missing.gaps();
    for (const Gap& gap : gaps) warn(fmt::format("{}: {}", gap.ranks.described(), printable(gap.reason)));
    if (gaps.empty()) return ExitStatus::done;
    return chosen.without(missing.ranks()).empty() ? ExitStatus::failed : ExitStatus::partly_done;
}

void Progress::show(std::string_view activity) {
    const auto seconds = (std::chrono::steady_clock::now() - start_) / std::chrono::seconds(1);
    if (seconds == 0 || isatty(STDERR_FILENO) == 0) return;
    print_error(fmt::format("\r\x1b[Ksdebug: {:.60} ({} s)", activity, seconds));
    is_shown_ = true;
}

void Progress::clear() {
    if (std::exchange(is_shown_, false)) print_error("\r\x1b[K");
}

}  // namespace debugger_stop
