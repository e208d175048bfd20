#pragma once

#include <random>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace debugger_stop {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

/// The text of what `action` throws.
template <typename Action>
std::string error_of(Action action) {
    try {
        action();
    } catch (const std::exception& error) {
        return error.what();
    }
    return "(no error)";
}

/// Property tests draw the same numbers on every run.
inline std::mt19937 seeded_random() { return std::mt19937(20270102); }

}  // namespace debugger_stop
