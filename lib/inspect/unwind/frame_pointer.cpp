#include "frame_pointer.hpp"

namespace debugger_stop {
namespace {

constexpr Address word_size = sizeof(Address);
constexpr Address largest_frame = 128 << 10;

/// Whether the frame record at `frame` returns to a direct call of `function`.
bool returns_from(Address frame, Location function, AddressSpace& space, MemoryCopy& memory) {
    const Address return_address =
        processor::plain_code_address(memory.word_at(frame + word_size).value_or(0));
    const auto* mapping = space.image().mapping_at(return_address);
    const auto caller = mapping != nullptr && mapping->is_code ? space.locate(return_address) : std::nullopt;
    return caller && caller->binary == function.binary &&
           processor::direct_call_target(function.binary->code_at(caller->address - word_size, word_size),
                                         caller->address) == function.address;
}

}  // namespace

std::optional<Backtrace> unwind_without_frame_pointer(const Registers& registers, AddressSpace& space,
                                                      MemoryCopy& memory) {
    std::vector<Registers> frames;
    const Backtrace inner = unwind(registers, space, memory, &frames);
    if (frames.empty() || frames.back().values[processor::frame_pointer]) return std::nullopt;
    const auto [binary, address] = inner.calls.back().location;
    const auto symbol = binary != nullptr ? binary->symbol_at(address) : std::nullopt;
    if (!symbol) return std::nullopt;

    // No inner function has saved the register, so it still holds the value that we seek.
    const auto unwind_with = [&](Address frame_pointer) {
        Registers guess = registers;
        guess.values[processor::frame_pointer] = frame_pointer;
        Backtrace trace = unwind(guess, space, memory);
        return trace.is_complete ? std::optional(std::move(trace)) : std::nullopt;
    };
    const Address bottom = inner.calls.back().stack_pointer;
    const auto size = processor::frame_size(binary->code_at(symbol->start, 32));
    if (auto trace = size ? unwind_with(bottom + *size) : std::nullopt) return trace;

    // The function has an array of variable size, or an unusual prologue.
    const auto* stack = space.image().mapping_at(bottom);
    const Address end =
        stack != nullptr ? std::min(stack->end, bottom + size.value_or(0) + largest_frame) : 0;
    for (Address frame = bottom + size.value_or(0); frame < end; frame += word_size) {
        if (!returns_from(frame, {binary, symbol->start}, space, memory)) continue;
        if (auto trace = unwind_with(frame)) return trace;
    }
    return std::nullopt;
}

}  // namespace debugger_stop
