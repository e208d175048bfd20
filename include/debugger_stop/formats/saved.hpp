// snapshot.json, which docs/snapshots.md describes.
#pragma once

#include <string>
#include <string_view>

#include "debugger_stop/formats/json.hpp"
#include "debugger_stop/model/snapshot.hpp"

namespace debugger_stop {

/// Rises when a release writes what an earlier one cannot read. Every earlier version stays readable.
inline constexpr int saved_version = 1;

/// `verdict` is for other programs. sdebug works it out again.
std::string to_saved(const Snapshot& snapshot, const Json& verdict = {});

/// The lists that have an entry for each rank, and so take time to read.
struct SavedParts {
    bool processes = true;
    bool activities = true;
    bool profiles = true;
};

/// The text may be anybody's. Throws an error that completes "the snapshot is", unless all of it fits
/// together.
Snapshot from_saved(std::string_view text, SavedParts parts = {});

}  // namespace debugger_stop
