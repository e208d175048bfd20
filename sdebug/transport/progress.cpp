#include "sdebug/transport/progress.hpp"

#include <unistd.h>

#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "debugger_stop/os/file.hpp"

namespace debugger_stop {

void Progress::show(std::string_view activity) {
    const auto seconds = (std::chrono::steady_clock::now() - start_) / std::chrono::seconds(1);
    if (seconds == 0 || isatty(STDERR_FILENO) == 0) return;
    std::ignore = write_all(STDERR_FILENO, fmt::format("\r\x1b[Ksdebug: {:.60} ({} s)", activity, seconds));
    is_shown_ = true;
}

void Progress::clear() {
    if (std::exchange(is_shown_, false)) std::ignore = write_all(STDERR_FILENO, "\r\x1b[K");
}

}  // namespace debugger_stop
