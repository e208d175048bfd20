#pragma once

#include <map>
#include <string>
#include <vector>

#include "debugger_stop/base/fields.hpp"
#include "debugger_stop/base/rank_set.hpp"
#include "debugger_stop/model/member.hpp"

namespace debugger_stop {

struct Frame {
    std::string function;  ///< In brackets or parentheses if it is a remark of ours and not a function.
    std::string file;
    int line = 0;
    std::string module;

    WIRE_FIELDS(function, file, line, module)
    static Frame remark(const std::string& text) { return {"(" + text + ")"}; }
    auto operator<=>(const Frame&) const = default;
};

/// The stacks of many threads, each distinct one once. Its size follows their variety, and not their number.
struct StackSet {
    struct Stack {
        std::vector<std::uint32_t> frames;  ///< Outermost first.
        std::optional<std::uint32_t> worker;
        bool is_main_thread = false;
        RankSet ranks;
        std::uint64_t count = 0;  ///< Of threads, and of samples.
        WIRE_FIELDS(frames, worker, is_main_thread, ranks, count)
    };

    std::vector<Frame> frames;
    std::vector<Stack> stacks;
    WIRE_FIELDS(frames, stacks)
};

/// Ranks that could not be dealt with.
struct Gap {
    RankSet ranks;
    std::string reason;
    WIRE_FIELDS(ranks, reason)
};

class StackMerger {
public:
    std::uint32_t intern(const Frame& frame);
    const Frame& frame(std::uint32_t number) const { return *by_number_[number]; }
    void add(Member member, bool is_main_thread, std::vector<std::uint32_t> frames);
    /// Throws if `other` refers to a frame that it lacks.
    void add(const StackSet& other);

    /// The same, in whatever order the parts were added.
    StackSet result() const;

private:
    using Key = std::tuple<std::vector<std::uint32_t>, std::optional<std::uint32_t>, bool>;
    struct Tally {
        std::vector<RankSet::Range> ranks;  // Sorted only at the end.
        std::uint64_t count = 0;
    };

    std::map<Frame, std::uint32_t> frames_;
    std::vector<const Frame*> by_number_;
    std::map<Key, Tally> stacks_;
};

}  // namespace debugger_stop
