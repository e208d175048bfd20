#include "debugger_stop/inspect/stops/line_step.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/statements.hpp"
#include "debugger_stop/model/libraries.hpp"

namespace debugger_stop {
namespace {

bool has_lines(Binary& binary, Address address) {
    const SourcePlace* place = binary.source().place_at(address);
    return place != nullptr && !place->calls.empty();
}

Breakpoint trap_in(const Binary& binary, StopPoint point) {
    return {Breakpoint::Purpose::stop,
            {point.address, binary.code_at(point.address, TrapSite::context)},
            point.spot};
}

}  // namespace

std::optional<LineStep::Return> LineStep::Return::to(const NativeFrame* frame) {
    if (frame == nullptr || frame->file.binary == nullptr) return std::nullopt;
    return Return{frame->file, frame->registers.pc,
                  frame->registers.values[processor::stack_pointer].value_or(0)};
}

LineStep::LineStep(const ThreadScopes& scopes, Statements& statements) : statements_(&statements) {
    for (const NativeFrame* frame : scopes.own_frames()) {
        const auto spot = calls_.empty() ? std::optional(scopes.spot_in(*frame)) : std::nullopt;
        calls_.push_back({*Return::to(frame), frame->address, spot, Return::to(frame->caller)});
    }
    if (!extend())
        throw Error(
            "it is in no function that has lines; get it to one with continue --to main, in a program "
            "compiled with -g");
    returned_ = extended_ - 1;
    watch_for_unwinding(*scopes.own_frames().front()->space);
}

void LineStep::add_trap(const LoadedBinary& file, Address address) {
    traps_.emplace_back(trap_in(*file.binary, {address - file.bias})).site.address = address;
}

bool LineStep::extend() {
    const auto next_with_lines = [this](std::size_t from) {
        return std::find_if(calls_.begin() + static_cast<std::ptrdiff_t>(from), calls_.end(),
                            [](const Call& call) { return has_lines(*call.file.binary, call.address); });
    };
    const auto call = next_with_lines(extended_);
    if (call == calls_.end()) return false;
    extended_ = call - calls_.begin() + 1;

    Binary& binary = *call->file.binary;
    const SourceSpot spot = call->spot.value_or(spot_at(binary.source(), call->address));
    const auto [known, is_new] = statements_->try_emplace({&binary, call->address, spot.depth, spot.line});
    for (const StopPoint point :
         is_new ? other_statements(binary.source(), {call->address, spot}) : std::vector<StopPoint>())
        known->second.push_back(trap_in(binary, point));
    for (Breakpoint trap : known->second) {
        call->ends[trap.site.address += call->file.bias] = trap.spot;
        traps_.push_back(std::move(trap));
    }

    // The step goes on in the next caller that has lines. If there is none, it ends as soon as this call has.
    const auto outer = next_with_lines(extended_);
    if (const std::optional<Return> back = outer != calls_.end() ? *outer : call->caller)
        add_trap(back->file, back->pc);
    return true;
}

/// An exception or a longjmp leaves frames without returning.
void LineStep::watch_for_unwinding(AddressSpace& space) {
    const auto watch = [&](AddressSpace::PathTest is_library, std::initializer_list<const char*> names) {
        for (const LoadedBinary& file : space.program_and(is_library)) {
            for (const char* name : names) {
                const auto address = file.is_program && file.binary->defines(name) ? file.address_of(name)
                                                                                   : file.exported(name);
                if (address && unwinders_.insert(*address).second) add_trap(file, *address);
            }
        }
    };
    watch([](std::string_view path) { return starts_with_one_of(file_name(path), "libgcc_s libunwind"); },
          {"_Unwind_RaiseException", "_Unwind_Resume"});
    const auto may_be_jumped_to = [](const Call& call) {
        return std::ranges::any_of(std::array{"setjmp", "_setjmp", "__sigsetjmp"},
                                   [&](const char* name) { return call.file.binary->mentions(name); });
    };
    if (std::ranges::any_of(calls_, may_be_jumped_to)) watch(is_c_library, {"longjmp", "__longjmp_chk"});
}

std::optional<SourceSpot> LineStep::at_trap(const Registers& registers, AddressSpace& space) {
    const auto is_back_at = [&](const Return& place) {
        return registers.pc == place.pc && registers.values[processor::stack_pointer] >= place.stack_pointer;
    };
    if (unwinders_.contains(registers.pc)) {
        constexpr int most_callers = 32;
        for (int i = 0; i < most_callers && extend(); ++i) {
        }
    }
    for (std::size_t outer = returned_ + 1; outer < calls_.size(); ++outer) {
        if (!is_back_at(calls_[outer]) || !has_lines(*calls_[outer].file.binary, calls_[outer].address))
            continue;
        returned_ = extended_ = outer;
        has_returned_ = true;
        unwinders_.clear();
        extend();
        watch_for_unwinding(space);
        break;
    }

    // The same statement in a deeper call of the function has another frame.
    MemoryCopy memory(space.image());
    const Backtrace trace = unwind(registers, space, memory, nullptr, 2);
    for (std::size_t i = returned_; i < extended_; ++i) {
        const Call& call = calls_[i];
        const auto end = call.ends.find(registers.pc);
        if (end != call.ends.end() &&
            (!call.caller ||
             (trace.calls.size() == 2 && trace.calls[1].stack_pointer == call.caller->stack_pointer)))
            return end->second;
    }
    const std::optional<Return>& last = calls_[extended_ - 1].caller;
    const bool has_lines_beyond =
        std::ranges::any_of(calls_ | std::views::drop(extended_),
                            [](const Call& call) { return has_lines(*call.file.binary, call.address); });
    return !has_lines_beyond && last && is_back_at(*last) ? std::optional(SourceSpot()) : std::nullopt;
}

}  // namespace debugger_stop
