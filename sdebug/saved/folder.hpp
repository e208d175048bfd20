#pragma once

#include <string>
#include <string_view>

#include "debugger_stop/base/rank_set.hpp"

namespace debugger_stop {

inline constexpr std::string_view facts_file = "snapshot.json";
inline constexpr std::string_view page_file = "index.html";

/// A folder of mode 0700 that appears under its name whole or not at all. Until then it is hidden beside
/// that.
class DraftFolder {
public:
    /// Makes the folders above it. If the name is taken, it throws, or with `may_add_number` takes another.
    DraftFolder(const std::string& name, bool may_add_number);
    DraftFolder(const DraftFolder&) = delete;
    ~DraftFolder();

    /// Absolute, as the nodes need it.
    const std::string& path() const { return draft_; }

    /// If this throws, an earlier file of that name is as it was.
    void write(std::string_view file, std::string_view text) const;

    void remove_cores_but(const RankSet& ranks) const;

    /// Returns the name that it has got.
    std::string commit();

private:
    std::string name_;
    bool may_add_number_;
    std::string draft_;
};

}  // namespace debugger_stop
