#include "debugger_stop/inspect/variables/thread_scopes.hpp"

#include <algorithm>
#include <ranges>

#include "debugger_stop/inspect/symbols/dwarf_entries.hpp"
#include "debugger_stop/inspect/symbols/statements.hpp"
#include "debugger_stop/inspect/threads/position.hpp"
#include "debugger_stop/inspect/values/show_value.hpp"
#include "debugger_stop/model/python.hpp"

namespace debugger_stop {
namespace {

Address stack_pointer_of(const NativeFrame& frame) {
    return frame.registers.values[processor::stack_pointer].value_or(0);
}

Registers with_scratch_registers(Registers caller, const Registers& callee) {
    for (unsigned number = 0; number < Registers::count; ++number) {
        if (!caller.values[number] && !processor::is_preserved(number))
            caller.values[number] = callee.values[number];
    }
    if (!processor::preserves_vectors) caller.vectors = callee.vectors;
    return caller;
}

void add_variables(const Scope& scope, std::uint32_t depth, WantedVariables wanted,
                   std::vector<FrameVariable>& all) {
    constexpr std::size_t most_variables = 100;
    std::size_t count = 0;
    for (const Scope::Local& local : scope.locals()) {
        if (local.is_argument ? !wanted.arguments : !wanted.locals) continue;
        if (++count > most_variables)
            return all.push_back(
                {"...", {"further variables are left out", ValueText::Kind::unavailable}, depth});
        all.push_back({local.name, show_or_explain(local.variable, Length::brief), depth, local.is_argument});
    }
}

}  // namespace

std::vector<NativeFrame> native_frames(const Registers& registers, AddressSpace& space, MemoryCopy& memory,
                                       std::size_t most) {
    std::vector<Registers> unwound;
    const Backtrace trace = unwind(registers, space, memory, &unwound, most);
    std::vector<NativeFrame> frames(trace.calls.size());
    for (std::size_t i = 0; i < frames.size(); ++i) {
        const auto [binary, address] = trace.calls[i].location;
        // A caller's address is one byte before its program counter, unless a signal has interrupted it.
        const Address bias = (trace.calls[i].pc - address) & ~Address{1};
        frames[i] = {&space,
                     &memory,
                     registers.thread_pointer,
                     {binary, bias, binary != nullptr && binary->file().is_program},
                     binary != nullptr ? address : 0,
                     std::move(unwound[i]),
                     i + 1 < frames.size() ? &frames[i + 1] : nullptr};
        const bool is_at_a_call = i > 0 && trace.calls[i].pc != address + bias;
        frames[i].registers_for_gcc =
            is_at_a_call ? with_scratch_registers(frames[i].registers, frames[i - 1].registers_for_gcc)
                         : frames[i].registers;
    }
    return frames;
}

ThreadScopes::ThreadScopes(ThreadStacks& threads, ThreadStack& stack, StackCollector& collector,
                           Bindings& bindings)
    : stack_(stack),
      bindings_(bindings),
      no_frame_{&threads.space(), &stack.memory, stack.backtrace.registers.thread_pointer} {
    without_frame_.emplace(no_frame_, SourceSpot(), bindings);
    if (!stack.python.frames.empty()) objects_.emplace(threads.python()->objects());
    if (stack.backtrace.calls.empty()) return;

    stack.memory.unseal();
    frames_ = native_frames(stack.backtrace.registers, threads.space(), stack.memory, most_calls + 1);
    mark_ = threads.space().image().arrival();
    if (mark_ && mark_->thread != stack.thread) mark_.reset();
    const std::size_t outside_mpi = Position::of(stack, collector).own_frame.value_or(frames_.size());
    for (const NativeFrame& frame : frames_ | std::views::take(most_calls) | std::views::drop(outside_mpi)) {
        Binary* binary = frame.file.binary;
        if (binary != nullptr && has_users_code(binary->name()) && binary->has_dwarf() &&
            collector.mpi_call_at({binary, frame.address}).empty())
            own_frames_.push_back(&frame);
    }
}

SourceSpot ThreadScopes::spot_in(const NativeFrame& frame) const {
    return mark_ && mark_->spot.depth != SourceSpot::unknown_depth && &frame == frames_.data()
               ? mark_->spot
               : spot_at(frame.file.binary->source(), frame.address);
}

bool ThreadScopes::any(bool with_frameworks, const std::function<bool(const Scope&)>& use) {
    std::size_t python_left = stack_.python.frames.size();
    const auto any_python_below = [&](Address stack_pointer) {
        while (python_left > 0 && stack_.python.scopes[python_left - 1].native_frame <= stack_pointer) {
            const bool is_wanted =
                with_frameworks || author_of(stack_.python.frames[python_left - 1]) != Author::framework;
            if (--python_left; is_wanted && use(python_scope(python_left))) return true;
        }
        return false;
    };
    for (const NativeFrame* frame : own_frames_) {
        if (any_python_below(stack_pointer_of(*frame))) return true;
        const SourcePlace* place = frame->place();
        if (place == nullptr) continue;
        const SourceSpot innermost = spot_in(*frame);
        for (std::uint32_t depth = std::min<std::size_t>(innermost.depth + 1, place->calls.size());
             depth-- > 0;) {
            if (!with_frameworks && is_from_system_header(place->calls[depth].entry())) continue;
            if (use(scope_of(*frame, depth == innermost.depth ? innermost : SourceSpot{depth}))) return true;
        }
    }
    return any_python_below(UINT64_MAX);
}

std::vector<FrameVariable> ThreadScopes::variables_of(const StackCollector::FrameSource& source,
                                                      WantedVariables wanted) try {
    std::vector<FrameVariable> all;
    if (const auto* index = std::get_if<std::size_t>(&source)) {
        if (author_of(stack_.python.frames[*index]) != Author::framework)
            add_variables(python_scope(*index), 0, wanted, all);
        return all;
    }
    const auto& call = std::get<Backtrace::Call>(source);
    const auto frame = std::ranges::find_if(own_frames_, [&](const NativeFrame* one) {
        return one->registers.pc == call.pc && stack_pointer_of(*one) == call.stack_pointer;
    });
    if (frame == own_frames_.end()) {
        const bool is_too_deep =
            frames_.size() > most_calls && call.stack_pointer >= stack_pointer_of(frames_.back()) &&
            call.location.binary != nullptr && has_users_code(call.location.binary->name());
        if (is_too_deep) throw Error("too far out to be read");
        return all;
    }
    const SourcePlace* place = (*frame)->place();
    for (std::uint32_t depth = 0; place != nullptr && depth < place->calls.size(); ++depth) {
        // gfortran wraps the main program in a `main` of its own, and describes its argv as a character.
        const Dwarf_Die function = place->calls[depth].entry();
        if (!is_from_system_header(function) && (text_of(function) != "main" || !is_fortran(function)))
            add_variables(scope_of(**frame, {depth}), depth, wanted, all);
    }
    return all;
} catch (const Error& error) {
    return {{"...", {error.what(), ValueText::Kind::unavailable}}};
}

}  // namespace debugger_stop
