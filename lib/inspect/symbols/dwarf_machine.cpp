#include "debugger_stop/inspect/symbols/dwarf_machine.hpp"

#include <dwarf.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "debugger_stop/os/memory.hpp"

namespace debugger_stop {
namespace {

using Word = DwarfMachine::Word;

/// An expression may loop.
constexpr int most_operations = 10'000;

double real_of(Word word) {
    return word.size == sizeof(float) ? std::bit_cast<float>(static_cast<std::uint32_t>(word.bits))
                                      : std::bit_cast<double>(word.bits);
}

Word with_real(Word type, double real) {
    type.bits = type.size == sizeof(float) ? std::bit_cast<std::uint32_t>(static_cast<float>(real))
                                           : std::bit_cast<Address>(real);
    return type;
}

/// Cut to the type's size, and extended again.
Word with_whole(Word type, Address bits) {
    const int unused = 64 - 8 * type.size;
    type.bits = type.kind == Word::Kind::unsigned_whole ? bits << unused >> unused
                                                        : static_cast<std::int64_t>(bits << unused) >> unused;
    return type;
}

template <typename Number>
std::optional<Word> compared(unsigned atom, Number left, Number right) {
    switch (atom) {
        case DW_OP_eq: return Word{left == right};
        case DW_OP_ne: return Word{left != right};
        case DW_OP_lt: return Word{left < right};
        case DW_OP_le: return Word{left <= right};
        case DW_OP_gt: return Word{left > right};
        case DW_OP_ge: return Word{left >= right};
        default: return std::nullopt;
    }
}

std::optional<Word> combined_reals(unsigned atom, Word type, double left, double right) {
    switch (atom) {
        case DW_OP_plus: return with_real(type, left + right);
        case DW_OP_minus: return with_real(type, left - right);
        case DW_OP_mul: return with_real(type, left * right);
        case DW_OP_div: return with_real(type, left / right);
        default: return compared(atom, left, right);
    }
}

/// A word with no type counts as signed, except in a remainder.
std::optional<Word> combined(unsigned atom, Word first, Word second) {
    if (first.kind == Word::Kind::real) return combined_reals(atom, first, real_of(first), real_of(second));
    const Address left = first.bits;
    const Address right = second.bits;
    const auto signed_left = static_cast<std::int64_t>(left);
    const auto signed_right = static_cast<std::int64_t>(right);
    const bool is_unsigned =
        first.kind == Word::Kind::unsigned_whole || (first.kind == Word::Kind::generic && atom == DW_OP_mod);
    if ((atom == DW_OP_div || atom == DW_OP_mod) &&
        (right == 0 || (signed_left == INT64_MIN && signed_right == -1)))
        return std::nullopt;
    switch (atom) {
        case DW_OP_plus: return with_whole(first, left + right);
        case DW_OP_minus: return with_whole(first, left - right);
        case DW_OP_mul: return with_whole(first, left * right);
        case DW_OP_div: return with_whole(first, is_unsigned ? left / right : signed_left / signed_right);
        case DW_OP_mod: return with_whole(first, is_unsigned ? left % right : signed_left % signed_right);
        case DW_OP_and: return with_whole(first, left & right);
        case DW_OP_or: return with_whole(first, left | right);
        case DW_OP_xor: return with_whole(first, left ^ right);
        case DW_OP_shl: return with_whole(first, right < 64 ? left << right : 0);
        case DW_OP_shr:
            return with_whole(
                first,
                right < 64 ? with_whole({0, Word::Kind::unsigned_whole, first.size}, left).bits >> right : 0);
        case DW_OP_shra: return with_whole(first, signed_left >> std::min<Address>(right, 63));
        default: return is_unsigned ? compared(atom, left, right) : compared(atom, signed_left, signed_right);
    }
}

Word changed(const Dwarf_Op& operation, Word word) {
    if (word.kind == Word::Kind::real)
        return with_real(word, operation.atom == DW_OP_abs ? std::abs(real_of(word)) : -real_of(word));
    switch (operation.atom) {
        case DW_OP_plus_uconst: return with_whole(word, word.bits + operation.number);
        case DW_OP_not: return with_whole(word, ~word.bits);
        case DW_OP_neg: return with_whole(word, -word.bits);
        default: return with_whole(word, static_cast<std::int64_t>(word.bits) < 0 ? -word.bits : word.bits);
    }
}

}  // namespace

Word Word::converted_to(Word type) const {
    if (kind == Kind::real) {
        const double real = real_of(*this);
        return type.kind == Kind::real
                   ? with_real(type, real)
                   : with_whole(type, std::abs(real) < 0x1p63 ? static_cast<std::int64_t>(real) : 0);
    }
    const Address whole = with_whole(*this, bits).bits;
    if (type.kind != Kind::real) return with_whole(type, whole);
    return with_real(type, kind == Kind::unsigned_whole
                               ? static_cast<double>(whole)
                               : static_cast<double>(static_cast<std::int64_t>(whole)));
}

std::optional<Dwarf_Word> DwarfMachine::register_named_by(const Dwarf_Op& operation) {
    if (operation.atom >= DW_OP_reg0 && operation.atom <= DW_OP_reg31) return operation.atom - DW_OP_reg0;
    return operation.atom == DW_OP_regx ? std::optional(operation.number) : std::nullopt;
}

std::string DwarfMachine::bytes_of_register(Dwarf_Word number) const {
    constexpr std::size_t vector_size = 16;
    if (const Dwarf_Word vector = number - processor::first_vector_register;
        vector < registers_.vectors.size() / vector_size)
        return registers_.vectors.substr(vector * vector_size, vector_size);
    return std::string(
        number < Registers::count && registers_.values[number] ? bytes_of(*registers_.values[number]) : "");
}

std::optional<Word> DwarfMachine::register_plus(Dwarf_Word number, Dwarf_Word offset) {
    Address value = 0;
    if (bytes_of_register(number).copy(reinterpret_cast<char*>(&value), sizeof value) > 0)
        return Word{value + offset};
    failure_ = Failure::unknown_register;
    return std::nullopt;
}

std::optional<Word> DwarfMachine::from_top(std::size_t depth, bool removes) {
    if (depth >= stack_.size()) return std::nullopt;
    const auto place = stack_.end() - 1 - static_cast<std::ptrdiff_t>(depth);
    const Word word = *place;
    if (removes) stack_.erase(place);
    return word;
}

std::optional<Word> DwarfMachine::pop() { return from_top(0, true); }

std::optional<Word> DwarfMachine::load(std::size_t size) {
    const auto address = pop();
    if (!address) return std::nullopt;
    if (const auto word = memory_.word_at(address->bits, size)) return Word{*word};
    failure_ = Failure::bad_memory;
    return std::nullopt;
}

std::optional<Word> DwarfMachine::apply(const Dwarf_Op& operation) {
    const unsigned atom = operation.atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) return Word{atom - DW_OP_lit0};
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts) return Word{operation.number};
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return register_plus(atom - DW_OP_breg0, operation.number);
    if (const auto number = register_named_by(operation)) return register_plus(*number);
    switch (atom) {
        case DW_OP_bregx: return register_plus(operation.number, operation.number2);
        case DW_OP_call_frame_cfa:
            if (!frame_address) failure_ = Failure::unknown_register;
            return frame_address.transform([](Address address) { return Word{address}; });
        case DW_OP_deref: return load(sizeof(Address));
        case DW_OP_deref_size: return load(operation.number);
        case DW_OP_dup: return from_top(0, false);
        case DW_OP_over: return from_top(1, false);
        case DW_OP_pick: return from_top(operation.number, false);
        case DW_OP_swap: return from_top(1, true);
        case DW_OP_rot:
            if (stack_.size() < 3) return std::nullopt;
            std::rotate(stack_.end() - 3, stack_.end() - 1, stack_.end());
            return pop();
        case DW_OP_plus_uconst:
        case DW_OP_not:
        case DW_OP_neg:
        case DW_OP_abs: return pop().transform(std::bind_front(changed, operation));
        default: break;
    }
    if (atom < DW_OP_and || atom > DW_OP_ne) return apply_other(operation);
    const auto second = pop();
    const auto first = pop();
    return first ? combined(atom, *first, *second) : std::nullopt;
}

std::optional<Address> DwarfMachine::value_of(std::span<const Dwarf_Op> expression,
                                              std::optional<Address> pushed) {
    failure_ = Failure::unsupported;
    stack_.clear();
    if (pushed) stack_.push_back({*pushed});
    auto next = expression.begin();
    for (int count = 0; next != expression.end(); ++count) {
        const Dwarf_Op& operation = *next++;
        const unsigned atom = operation.atom;
        if (count == most_operations) return std::nullopt;
        if (atom == DW_OP_nop || atom == DW_OP_stack_value) continue;
        const bool pushes = atom != DW_OP_drop && atom != DW_OP_bra && atom != DW_OP_skip;
        const auto word = pushes ? apply(operation) : atom == DW_OP_skip ? Word{1} : pop();
        if (!word) return std::nullopt;
        if (pushes) {
            stack_.push_back(*word);
        } else if (atom != DW_OP_drop &&
                   word->bits != 0) {  // The distance is from the end of its three bytes.
            const Dwarf_Word target = operation.offset + 3 + static_cast<std::int16_t>(operation.number);
            next = std::ranges::lower_bound(expression, target, {}, &Dwarf_Op::offset);
        }
    }
    return pop().transform([](Word word) { return word.bits; });
}

}  // namespace debugger_stop
