#include "debugger_stop/inspect/variables/variable_reader.hpp"

#include <algorithm>
#include <ranges>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/function_finder.hpp"
#include "debugger_stop/inspect/threads/position.hpp"
#include "debugger_stop/inspect/values/evaluator.hpp"
#include "debugger_stop/inspect/values/show_value.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {
namespace {

using Reach = Scope::Reach;

/// The first reading of the text for which the scope has every name. Null if there is none.
const Expression* reading_for(const TypedExpression& typed, const Scope& scope, Reach reach) {
    for (const Expression* reading : typed.readings(scope.language() == Scope::Language::fortran)) {
        if (std::ranges::all_of(reading->names(), [&](const std::string& name) {
                return static_cast<bool>(scope.find(name, reach));
            }))
            return reading;
    }
    return nullptr;
}

Evaluator evaluator_in(const Scope& scope, Reach reach, Rank rank) {
    return {[&scope, reach](const std::string& name) { return scope.find(name, reach)(); }, rank,
            scope.language() == Scope::Language::python};
}

/// Gives the sentence for an error that `work` throws.
template <typename Work>
std::string failure_of(const TypedExpression& typed, Work work) try {
    work();
    return "";
} catch (const Unavailable& error) {
    return fmt::format("{} is {}", typed.text(), error.what());
} catch (const Error& error) {
    return fmt::format("{}: {}", typed.text(), error.what());
}

std::string no_such_variable(const std::string& name, const std::vector<std::string>& known) {
    if (is_one_of(
            lower_case(name),
            "sizeof maxval minval max min sum any all sqrt allocated associated present lbound ubound shape"))
        return fmt::format(
            "no variable is called {}, and the only functions are isnan, isinf, abs, mod, size and len",
            name);
    if (known.empty())
        return fmt::format("no variable is called {}, and there is no debug information; compile with -g",
                           name);
    return fmt::format("no variable is called {}{}", name, suggestion(name, known));
}

/// A condition has several variables, so the error says which has no value.
bool holds_or_blames(const Evaluator& evaluator, const Expression& condition) try {
    return evaluator.holds(condition);
} catch (const Unavailable&) {
    for (const std::string& name : condition.names()) {
        try {
            plain(evaluator.variable(name));
        } catch (const Unavailable& error) {
            throw Error("{} is {}", name, error.what());
        }
    }
    throw;
}

/// Looks for the frame in which one expression has a meaning, in one thread after another.
class Search {
public:
    Search(const VariableReader::Question& question, const TypedExpression& typed,
           const VariableReader::Subject& subject)
        : question_(&question), typed_(&typed), subject_(&subject) {}

    bool is_over() const { return is_over_; }

    void look_in(ThreadScopes& scopes) {
        const std::string failure = failure_of(*typed_, [&] {
            is_over_ =
                any_frame(scopes, [&](const Scope& scope) { return evaluate(scope, Reach::visible); }) ||
                any_frame(scopes,
                          [&](const Scope& scope) { return evaluate(scope, Reach::whole_program); }) ||
                (question_->function.empty() && evaluate(scopes.outermost(), Reach::whole_program));
            if (!is_over_ && !has_found_frame_)
                reading_.value = {why_not_found(scopes), ValueText::Kind::unavailable};
        });
        if (!failure.empty()) fail(failure);
    }

    void fail(const std::string& reason) {
        reading_.value = {reason, ValueText::Kind::unavailable};
        is_over_ = true;
    }

    /// After the pause.
    VariableReader::Reading finish() {
        const auto summarise = [this] { reading_.value = long_array_->summary(); };
        if (const std::string failure = long_array_ ? failure_of(*typed_, summarise) : ""; !failure.empty())
            fail(failure);
        return reading_;
    }

private:
    bool any_frame(ThreadScopes& scopes, const std::function<bool(const Scope&)>& use) const {
        const std::string& function = question_->function;
        if (function.empty()) return scopes.any(false, use);
        bool result = false;
        scopes.any(true, [&](const Scope& scope) {
            const std::string name = scope.place().function;
            const bool is_meant = is_name_of(
                name, scope.language() == Scope::Language::fortran ? lower_case(function) : function);
            return is_meant && (result = use(scope), true);
        });
        return result;
    }

    bool evaluate(const Scope& scope, Reach reach) {
        const Expression* expression = reading_for(*typed_, scope, reach);
        if (expression == nullptr) return false;
        reading_.frame = scope.place();
        const Value value = evaluator_in(scope, reach, subject_->rank).value_of(*expression);
        long_array_ = long_array_in(plain(value));
        if (!long_array_) reading_.value = show(value, Length::full);
        return true;
    }

    std::string why_not_found(ThreadScopes& scopes) {
        const Scope* innermost = nullptr;
        any_frame(scopes, [&](const Scope& scope) { return innermost = &scope, true; });
        has_found_frame_ = innermost != nullptr || question_->function.empty();
        if (!has_found_frame_)
            return fmt::format("no frame with debug information is in {}", question_->function);

        const bool is_fortran = innermost != nullptr && innermost->language() == Scope::Language::fortran;
        for (const std::string& name : typed_->readings(is_fortran).front()->names()) {
            if (any_frame(scopes, [&](const Scope& scope) {
                    return static_cast<bool>(scope.find(name, Reach::whole_program));
                }))
                continue;
            const auto [known, is_new] =
                question_->unknown_names.try_emplace({subject_->threads.space().image().program(), name});
            if (!is_new) return known->second;
            std::vector<std::string> names;
            any_frame(scopes, [&](const Scope& scope) { return names.append_range(scope.names()), false; });
            names.append_range(scopes.outermost().names());
            if (names.empty() && is_python_interpreter(subject_->threads.space().image().program()))
                return known->second =
                           fmt::format("no variable is called {}, and no Python frame can be seen", name);
            const bool is_outside = innermost == nullptr && !subject_->is_running && !names.empty();
            return known->second = no_such_variable(name, names) +
                                   (is_outside ? " (the rank is in none of the program's functions; from "
                                                 "exec, use continue --to main)"
                                               : "");
        }
        return fmt::format("no one frame has all the variables of {}", typed_->text());
    }

    const VariableReader::Question* question_;
    const TypedExpression* typed_;
    const VariableReader::Subject* subject_;
    VariableReader::Reading reading_;
    std::optional<NumberArray> long_array_;
    bool is_over_ = false;
    bool has_found_frame_ = false;
};

const void* unit_of(const NativeFrame& frame) {
    return frame.file.binary->source().unit_at(frame.address).value_or(Dwarf_Die{}).addr;
}

}  // namespace

bool VariableReader::is_prepared_for(const ThreadScopes& scopes) const {
    return std::ranges::all_of(scopes.own_frames(), [this](const NativeFrame* frame) {
        return frame->file.binary->has_read_dwarf() &&
               prepared_units_.contains({frame->file.binary, unit_of(*frame)});
    });
}

/// A thread that runs must not wait while files are read. So the first time that the work meets some part of
/// the DWARF, it is done on a copy of the stack and thrown away.
std::string VariableReader::while_still(ThreadStacks& threads, pid_t thread, bool is_running,
                                        const Work& work) {
    bool is_done = false;
    const auto attempt = [&](bool only_if_prepared) {
        return threads.while_still(thread, [&](ThreadStack& stack) {
            ThreadScopes scopes(threads, stack, collector_, bindings_);
            is_done = !only_if_prepared || is_prepared_for(scopes);
            if (is_done) work(stack, scopes);
        });
    };
    if (!is_running) return attempt(false);
    if (!prepared_units_.empty()) {
        if (std::string obstacle = attempt(true); is_done || !obstacle.empty()) return obstacle;
    }

    ThreadStack copy = threads.of(thread);
    ThreadScopes scopes(threads, copy, collector_, bindings_);
    work(copy, scopes);
    prepared_units_.insert({});
    for (const NativeFrame* frame : scopes.own_frames())
        prepared_units_.insert({frame->file.binary, unit_of(*frame)});
    return attempt(false);
}

std::vector<VariableReader::Reading> VariableReader::read(const Question& question, const Subject& subject) {
    std::vector<Search> searches;
    for (const TypedExpression& typed : question.expressions) searches.emplace_back(question, typed, subject);
    const auto search_in = [&](pid_t thread) {
        const std::vector<Search> before = searches;
        return while_still(subject.threads, thread, subject.is_running,
                           [&](ThreadStack&, ThreadScopes& scopes) {
                               searches = before;
                               for (Search& search : searches) {
                                   if (!search.is_over()) search.look_in(scopes);
                               }
                           });
    };

    if (const std::string obstacle = search_in(subject.first_thread); !obstacle.empty()) {
        for (Search& search : searches) search.fail(obstacle);
    }
    for (const pid_t thread : subject.threads.threads()) {
        if (std::ranges::all_of(searches, &Search::is_over)) break;
        if (thread == subject.first_thread) continue;
        const Position position = Position::of(subject.threads.of(thread), collector_);
        if (position.own_frame || position.python_place) search_in(thread);
    }
    return searches | std::views::transform(&Search::finish) | std::ranges::to<std::vector>();
}

std::vector<std::uint32_t> VariableReader::frames_of(ThreadStacks& threads, pid_t thread, bool is_running,
                                                     WantedVariables wanted, StackCollector& collector) {
    const ThreadStack& seen = threads.of(thread);
    const Position position = Position::of(seen, collector_);
    std::vector<std::uint32_t> frames = collector.frames_of(seen);
    if (!position.own_frame && !position.python_place) return frames;
    while_still(threads, thread, is_running, [&](ThreadStack& stack, ThreadScopes& scopes) {
        frames = collector.frames_of(stack, [&](const StackCollector::FrameSource& source) {
            return scopes.variables_of(source, wanted);
        });
    });
    return frames;
}

bool VariableReader::holds(const TypedExpression& condition, AddressSpace& space, const Registers& registers,
                           SourceSpot spot, Rank rank) {
    // Callers are needed for arguments that have been lost, and for the variables of a Fortran procedure's
    // host.
    constexpr std::size_t most_frames = 5;
    MemoryCopy memory(space.image());
    const std::vector<NativeFrame> frames = native_frames(registers, space, memory, most_frames);
    const NativeScope scope(frames.at(0), spot, bindings_);
    bool result = false;
    const std::string failure = failure_of(condition, [&] {
        if (const Expression* expression = reading_for(condition, scope, Reach::whole_program))
            return void(result =
                            holds_or_blames(evaluator_in(scope, Reach::whole_program, rank), *expression));
        std::vector<std::string> known = scope.names();
        const NativeFrame no_frame{&space, &memory};
        known.append_range(NativeScope(no_frame, {}, bindings_).names());
        for (const std::string& name :
             condition.readings(scope.language() == Scope::Language::fortran).front()->names()) {
            if (scope.find(name, Reach::whole_program)) continue;
            const bool has_python = is_python_interpreter(space.image().program());
            throw Error("{}{}", no_such_variable(name, known),
                        has_python ? " (a condition cannot use Python's variables)" : "");
        }
    });
    if (!failure.empty()) throw Error("{}", failure);
    return result;
}

}  // namespace debugger_stop
