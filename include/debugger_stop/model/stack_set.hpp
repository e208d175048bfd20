#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "debugger_stop/base/fields.hpp"
#include "debugger_stop/base/rank_set.hpp"
#include "debugger_stop/model/member.hpp"
#include "debugger_stop/model/value_text.hpp"
#include "debugger_stop/os/processor.hpp"

namespace debugger_stop {

/// A place in a program or library, which is the same on every node.
struct CodeAddress {
    std::string identity;  ///< The file's: see os/file_identity.hpp.
    Address address = 0;
    bool node_has_dwarf = false;  ///< In the file, or in a separate debug file.
    WIRE_FIELDS(identity, address, node_has_dwarf)
    auto operator<=>(const CodeAddress&) const = default;
};

struct Frame {
    std::string function;  ///< In brackets or parentheses if it is a remark of ours and not a function.
    std::string file;
    int line = 0;
    std::string module;

    /// Set in a frame that has yet to be named from debug information. See naming.hpp.
    std::optional<CodeAddress> code;

    std::vector<FrameVariable> variables;  ///< Empty unless they were asked for.
    WIRE_FIELDS(function, file, line, module, code, variables)

    /// All but the variables.
    auto place() const { return std::tie(function, file, line, module, code); }
    static Frame remark(const std::string& text) { return {"(" + text + ")"}; }

    /// What ends the stack of a thread that has failed.
    static Frame crash_remark(const std::string& cause) { return remark("crashed: " + cause); }
    std::optional<std::string> crash_cause() const {
        constexpr std::string_view opening = "(crashed: ";
        if (!function.starts_with(opening)) return std::nullopt;
        return function.substr(opening.size(), function.size() - opening.size() - 1);
    }

    auto operator<=>(const Frame&) const = default;
};

/// The stacks of many threads, each distinct one once. Its size follows their variety, and not their number.
struct StackSet {
    struct Stack {
        std::vector<std::uint32_t> frames;  ///< Outermost first.
        std::vector<Member> workers;  ///< That have it, in order. Empty if it is of the ranks themselves.
        bool is_main_thread = false;
        RankSet ranks;
        std::uint64_t count = 0;                ///< Of threads, and of samples.
        std::vector<std::string> thread_names;  ///< The first few, of the threads that have one of their own.
        RankSet with_gil;                       ///< The ranks in which such a thread holds Python's GIL.
        WIRE_FIELDS(frames, workers, is_main_thread, ranks, count, thread_names, with_gil)

        /// Of only these ranks. It is for one sample, in which each process has one such thread.
        Stack part_for(const RankSet& chosen) const;
    };

    std::vector<Frame> frames;
    std::vector<Stack> stacks;
    WIRE_FIELDS(frames, stacks)

    std::vector<Frame> frames_of(const Stack& stack) const;

    RankSet ranks() const;
    RankSet ranks_with_variables() const;

    /// Of only these ranks, for one sample.
    StackSet part_for(const RankSet& chosen) const;

    /// With only these variables in its frames.
    StackSet with_variables(WantedVariables wanted) const;
};

/// Builds a StackSet.
class StackMerger {
public:
    std::uint32_t intern(const Frame& frame);
    const Frame& frame(std::uint32_t number) const { return *by_number_[number]; }
    void add(Member member, bool is_main_thread, std::vector<std::uint32_t> frames,
             const std::string& thread_name = "", bool holds_gil = false);
    /// Throws, and adds no stack, if `other` refers to a frame that it lacks.
    void add(const StackSet& other);

    /// The same, in whatever order the parts were added.
    StackSet result() const;

private:
    /// The frames, and whether they are a worker's, and a main thread's.
    using Key = std::tuple<std::vector<std::uint32_t>, bool, bool>;
    struct Tally {
        RankUnion ranks;
        std::set<Member> workers;
        std::uint64_t count = 0;
        std::set<std::string> thread_names;
        RankUnion with_gil;
    };

    std::map<Frame, std::uint32_t> frames_;
    std::vector<const Frame*> by_number_;
    std::map<Key, Tally> stacks_;
};

}  // namespace debugger_stop
