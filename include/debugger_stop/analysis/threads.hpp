// Which threads are worth showing.
#pragma once

#include "debugger_stop/model/stack_set.hpp"

namespace debugger_stop {

enum class Threads : std::uint8_t {
    all,
    busy,  ///< All but those of run-time libraries that only wait for work.
    main,
};

struct ChosenThreads {
    StackSet stacks;
    std::uint64_t left_out = 0;       ///< Threads, times samples.
    std::vector<std::string> owners;  ///< Of the idle ones among those: "PMIx", "OpenMP".
};

/// The frames have been named.
ChosenThreads choose_threads(const StackSet& all, Threads wanted);

}  // namespace debugger_stop
