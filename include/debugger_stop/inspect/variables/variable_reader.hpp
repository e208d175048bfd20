#pragma once

#include <set>

#include "debugger_stop/inspect/variables/thread_scopes.hpp"

namespace debugger_stop {

/// Reads the variables of processes. What it learns of a place in the code serves all of them, so it must not
/// outlast the DWARF of their binaries.
class VariableReader {
public:
    struct Question {
        std::vector<TypedExpression> expressions;
        std::string function;  ///< Of the frame to use. Empty for the innermost that has the names.

        /// Why a name is unknown, by the program and the name. That is slow to say, and the same for all
        /// ranks.
        mutable std::map<std::pair<std::string, std::string>, std::string> unknown_names;
    };
    struct Subject {
        ThreadStacks& threads;
        pid_t first_thread = 0;  ///< The others are tried if it lacks the names.
        Rank rank = 0;
        bool is_running = true;
    };
    struct Reading {
        ValueText value;  ///< If it is not available, a sentence that says why.
        Frame frame;
    };

    /// One for each expression.
    std::vector<Reading> read(const Question& question, const Subject& subject);

    /// As StackCollector::frames_of, with the variables.
    std::vector<std::uint32_t> frames_of(ThreadStacks& threads, pid_t thread, bool is_running,
                                         WantedVariables wanted, StackCollector& collector);

    /// For a thread that is stopped at a breakpoint. Throws an error that says why the condition has no
    /// value.
    bool holds(const TypedExpression& condition, AddressSpace& space, const Registers& registers,
               SourceSpot spot, Rank rank);

    Bindings& bindings() { return bindings_; }
    StackCollector& collector() { return collector_; }

private:
    using Work = std::function<void(ThreadStack&, ThreadScopes&)>;

    /// The last call of `work` is the one that counts. Returns why there was none.
    std::string while_still(ThreadStacks& threads, pid_t thread, bool is_running, const Work& work);
    bool is_prepared_for(const ThreadScopes& scopes) const;

    Bindings bindings_;
    StackCollector collector_;
    std::set<std::pair<const Binary*, const void*>> prepared_units_;
};

}  // namespace debugger_stop
