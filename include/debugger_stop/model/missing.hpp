#pragma once

#include <map>
#include <string>
#include <vector>

#include "debugger_stop/base/fields.hpp"
#include "debugger_stop/base/rank_set.hpp"

namespace debugger_stop {

/// Ranks that could not be dealt with.
struct Gap {
    RankSet ranks;
    std::string reason;
    WIRE_FIELDS(ranks, reason)
};

/// The ranks that a command could not deal with. The same trouble on a thousand nodes is one line.
class Missing {
public:
    void add(const RankSet& ranks, const std::string& reason);
    /// `predicate` completes a sentence that starts with the nodes: "did not answer in 30 s".
    void add_node(const std::string& node, const RankSet& ranks, const std::string& predicate);

    /// Adds those of its ranks that are not here yet.
    void add(const Missing& other);

    /// In the order of their first ranks.
    std::vector<Gap> gaps() const;
    RankSet ranks() const;

private:
    struct Nodes {
        std::vector<std::string> names;
        RankUnion ranks;
    };

    std::map<std::string, RankUnion> by_reason_;
    std::map<std::string, Nodes> by_predicate_;
};

}  // namespace debugger_stop
