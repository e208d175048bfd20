#pragma once

#include <optional>

#include "debugger_stop/formats/reports.hpp"

namespace debugger_stop {

/// What `sdebug why --format json` has printed, on both its outputs.
struct WhyAnswer {
    Lines lines;  ///< As in its text.
    std::optional<bool> is_progressing;
    std::string verdict;  ///< Empty if it gave none.

    static WhyAnswer parse(const Lines& output);
};

}  // namespace debugger_stop
