#include "debugger_stop/inspect/values/native_frame.hpp"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/dwarf_machine.hpp"
#include "debugger_stop/inspect/values/thread_local.hpp"
#include "debugger_stop/model/libraries.hpp"
#include "debugger_stop/model/python.hpp"
#include "debugger_stop/os/memory.hpp"
#include "entry_value.hpp"

namespace debugger_stop {
namespace {

using Operations = std::span<const Dwarf_Op>;

Unavailable not_understood() {
    return Unavailable("in a place that sdebug cannot work out from the debug information");
}

/// Limits how far one location may lead to others, which in damaged DWARF may be for ever.
class Nesting {
public:
    Nesting() {
        if (depth == 16) throw not_understood();
        ++depth;
    }
    Nesting(const Nesting&) = delete;
    ~Nesting() { --depth; }

private:
    static inline thread_local int depth = 0;
};

std::int64_t whole_value_of(const NativeFrame& frame, Dwarf_Die variable);

bool is_from_gcc(const NativeFrame& frame) {
    return frame.place() != nullptr &&
           text_of(frame.file.binary->source().contents_of(frame.place()->unit), DW_AT_producer)
               .starts_with("GNU");
}

/// One attribute's expression, for the frame's address.
class LocationMachine final : public DwarfMachine {
public:
    LocationMachine(const NativeFrame& frame, Dwarf_Attribute attribute, std::optional<Address> object = {})
        : DwarfMachine(is_from_gcc(frame) ? frame.registers_for_gcc : frame.registers, *frame.memory),
          frame_(frame),
          attribute_(attribute),
          object_(object) {
        if (frame.caller != nullptr) frame_address = frame.caller->registers.values[processor::stack_pointer];
        Dwarf_Op* operations = nullptr;
        std::size_t count = 0;
        const int found = dwarf_getlocation_addr(&attribute_, frame.address, &operations, &count, 1);
        if (found < 0) throw not_understood();
        if (found > 0) operations_ = {operations, count};
    }

    Address value() { return value(operations_); }

    Storage storage() {
        const auto is_piece = [](const Dwarf_Op& operation) {
            return operation.atom == DW_OP_piece || operation.atom == DW_OP_bit_piece;
        };
        constexpr std::size_t largest_piece = 1 << 16;
        // gfortran says so in DWARF 4 that a string's length is in another variable.
        if (operations_.size() == 1 &&
            (operations_[0].atom == DW_OP_call2 || operations_[0].atom == DW_OP_call4))
            return frame_.locate(entry_named_by(operations_[0]));
        Storage whole;
        if (std::ranges::none_of(operations_, is_piece)) {
            const auto bytes = bytes_outside_memory(operations_);
            if (!bytes) return Storage(value());
            whole.add_piece(*bytes, bytes->size());
            return whole;
        }
        for (auto first = operations_.begin(), end = first;
             (end = std::find_if(first, operations_.end(), is_piece)) != operations_.end(); first = end + 1) {
            const bool is_in_bits = end->atom == DW_OP_bit_piece;
            const std::size_t size = is_in_bits ? end->number / 8 : end->number;
            if (size > largest_piece || (is_in_bits && (end->number % 8 != 0 || end->number2 != 0)))
                throw not_understood();
            whole.add_piece(bytes_of_piece({first, end}, size), size);
        }
        return whole;
    }

protected:
    std::optional<Word> apply_other(const Dwarf_Op& operation) override {
        const auto next_is_tls = [&] {
            const Dwarf_Op* next = &operation + 1;
            return next != operations_.data() + operations_.size() &&
                   (next->atom == DW_OP_form_tls_address || next->atom == DW_OP_GNU_push_tls_address);
        };
        switch (operation.atom) {
            case DW_OP_addr:
            case DW_OP_addrx:
            case DW_OP_GNU_addr_index: {
                Dwarf_Attribute operand =
                    operation.atom == DW_OP_addr ? Dwarf_Attribute() : operand_of(operation);
                Dwarf_Addr address = operation.number;
                if (operation.atom != DW_OP_addr && dwarf_formaddr(&operand, &address) != 0)
                    return std::nullopt;
                if (next_is_tls()) return Word{address};
                if (address == 0) throw Unavailable::optimised_out();  // The linker has discarded it.
                return Word{address + frame_.file.bias};
            }
            case DW_OP_constx:
            case DW_OP_GNU_const_index: {
                Dwarf_Attribute operand = operand_of(operation);
                Dwarf_Word constant = 0;
                return dwarf_formudata(&operand, &constant) == 0 ? std::optional(Word{constant})
                                                                 : std::nullopt;
            }
            case DW_OP_fbreg: {
                const auto base = frame_.place() != nullptr
                                      ? attribute_of(frame_.place()->calls.front().entry(), DW_AT_frame_base)
                                      : std::nullopt;
                if (!base) return std::nullopt;
                return Word{LocationMachine(frame_, *base).value() + operation.number};
            }
            case DW_OP_push_object_address:
                if (!object_) throw Unavailable::optimised_out();
                return Word{*object_};
            case DW_OP_form_tls_address:
            case DW_OP_GNU_push_tls_address:
                return pop().transform(
                    [this](Word offset) { return Word{thread_local_block(frame_) + offset.bits}; });
            case DW_OP_entry_value:
            case DW_OP_GNU_entry_value: return entry_value(operation);
            case DW_OP_GNU_variable_value:
                return Word{static_cast<Address>(whole_value_of(frame_, entry_named_by(operation)))};
            case DW_OP_regval_type:
            case DW_OP_GNU_regval_type: return typed(operation, register_plus(operation.number));
            case DW_OP_deref_type:
            case DW_OP_GNU_deref_type: return typed(operation, load(operation.number));
            case DW_OP_const_type:
            case DW_OP_GNU_const_type: {
                Dwarf_Attribute operand = operand_of(operation);
                Dwarf_Block block;
                Word word;
                if (dwarf_formblock(&operand, &block) != 0) return std::nullopt;
                std::memcpy(&word.bits, block.data, std::min<std::size_t>(block.length, sizeof word.bits));
                return typed(operation, word);
            }
            case DW_OP_convert:
            case DW_OP_GNU_convert:
                return pop().transform([&](Word word) {
                    return word.converted_to(operation.number == 0 ? Word() : *typed(operation, Word()));
                });
            case DW_OP_reinterpret:
            case DW_OP_GNU_reinterpret:
                return operation.number == 0 ? pop().transform([](Word word) { return Word{word.bits}; })
                                             : typed(operation, pop());
            case DW_OP_implicit_pointer:
            case DW_OP_GNU_implicit_pointer:
            case DW_OP_GNU_parameter_ref: throw Unavailable::optimised_out();
            default: return std::nullopt;
        }
    }

private:
    /// A callee may have written over any register that it need not save.
    [[noreturn]] void fail_for_a_register() const {
        throw frame_.thread_pointer ? Unavailable::optimised_out()
                                    : Unavailable("in a register, and its thread cannot be paused now");
    }

    Address value(Operations operations) {
        if (operations.empty()) throw Unavailable::optimised_out();
        // A member's place is given from that of its structure.
        const auto result =
            value_of(operations, attribute_.code == DW_AT_data_member_location ? object_ : std::nullopt);
        if (result) return *result;
        if (failure() == Failure::unknown_register) fail_for_a_register();
        throw failure() == Failure::bad_memory ? Unavailable("behind a bad pointer") : not_understood();
    }

    /// Nothing if the operations give an address.
    std::optional<std::string> bytes_outside_memory(Operations operations) {
        if (operations.empty() || operations.back().atom == DW_OP_GNU_uninit)
            throw Unavailable::optimised_out();
        const Dwarf_Op& last = operations.back();
        if (const auto number = register_named_by(last)) {
            std::string bytes = bytes_of_register(*number);
            if (bytes.empty()) fail_for_a_register();
            return bytes;
        }
        if (Dwarf_Block block; last.atom == DW_OP_implicit_value &&
                               dwarf_getlocation_implicit_value(&attribute_, &last, &block) == 0)
            return std::string(reinterpret_cast<const char*>(block.data), block.length);
        if (last.atom != DW_OP_stack_value) return std::nullopt;
        return std::string(bytes_of(value(operations)));
    }

    std::string bytes_of_piece(Operations operations, std::size_t size) try {
        if (auto bytes = bytes_outside_memory(operations)) return *bytes;
        return Storage(value(operations)).read(*frame_.memory, size);
    } catch (const Unavailable&) {
        return "";
    }

    Dwarf_Die entry_named_by(const Dwarf_Op& operation) {
        Dwarf_Die entry;
        if (dwarf_getlocation_die(&attribute_, &operation, &entry) != 0) throw not_understood();
        return entry;
    }

    Dwarf_Attribute operand_of(const Dwarf_Op& operation) {
        Dwarf_Attribute operand;
        if (dwarf_getlocation_attr(&attribute_, &operation, &operand) != 0) throw not_understood();
        return operand;
    }

    /// A word of the operation's type, with these bits.
    std::optional<Word> typed(const Dwarf_Op& operation, std::optional<Word> word) {
        const Dwarf_Die type = entry_named_by(operation);
        const Dwarf_Word encoding = constant_of(type, DW_AT_encoding).value_or(0);
        const Dwarf_Word size = constant_of(type, DW_AT_byte_size).value_or(0);
        if (!word) return std::nullopt;
        if (size == 0 || size > sizeof(Address) || (encoding == DW_ATE_float && size < sizeof(float)))
            throw not_understood();
        const bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
        const Word::Kind kind = encoding == DW_ATE_float ? Word::Kind::real
                                : is_signed              ? Word::Kind::signed_whole
                                                         : Word::Kind::unsigned_whole;
        const Word result{word->bits, kind, static_cast<std::uint8_t>(size)};
        return kind == Word::Kind::real ? result : result.converted_to(result);
    }

    std::optional<Word> entry_value(const Dwarf_Op& operation) {
        LocationMachine inner(frame_, operand_of(operation));
        if (inner.operations_.size() != 1) throw Unavailable::optimised_out();
        const Dwarf_Op& only = inner.operations_.front();
        const bool is_typed = only.atom == DW_OP_regval_type || only.atom == DW_OP_GNU_regval_type;
        const auto number = is_typed ? only.number : register_named_by(only);
        const auto passed = number ? callers_value_for(frame_, *number) : std::nullopt;
        if (!passed) throw Unavailable::optimised_out();
        const Word word{LocationMachine(*frame_.caller, *passed).value()};
        return is_typed ? inner.typed(only, word) : word;
    }

    Nesting nesting_;
    const NativeFrame& frame_;
    Dwarf_Attribute attribute_;
    std::optional<Address> object_;
    Operations operations_;
};

/// A type names the variable of the abstract function. Its instance here has the location.
Dwarf_Die instance_of(const NativeFrame& frame, Dwarf_Die variable) {
    if (frame.place() == nullptr || attribute_of(variable, DW_AT_location)) return variable;
    for (const SourceCall& call : std::views::reverse(frame.place()->calls)) {
        for (const Dwarf_Die& scope : call.scopes) {
            for (const Dwarf_Die& entry : entries_in(scope)) {
                if (referent_of(entry, DW_AT_abstract_origin).value_or(Dwarf_Die{}).addr == variable.addr)
                    return entry;
            }
        }
    }
    return variable;
}

std::int64_t whole_value_of(const NativeFrame& frame, Dwarf_Die variable) {
    auto type = referent_of(variable, DW_AT_type);
    Dwarf_Word size = sizeof(Address);
    if (type) dwarf_aggregate_size(&*type, &size);
    size = std::clamp<Dwarf_Word>(size, 1, sizeof(Address));
    const Address word = frame.locate(instance_of(frame, variable)).read_word(*frame.memory, size);
    const DwarfMachine::Word narrow{word, DwarfMachine::Word::Kind::signed_whole,
                                    static_cast<std::uint8_t>(size)};
    return static_cast<std::int64_t>(narrow.converted_to({}).bits);
}

/// A form of a fixed size has no sign, so compilers do not use one for a negative number, unless it has all
/// 64 bits.
std::optional<std::int64_t> constant_in(Dwarf_Attribute attribute) {
    Dwarf_Word number = 0;
    if (attribute.form == DW_FORM_sec_offset || attribute.form == DW_FORM_loclistx ||
        dwarf_formudata(&attribute, &number) != 0)
        return std::nullopt;
    return static_cast<std::int64_t>(number);
}

std::string bytes_of_constant(Dwarf_Attribute attribute) {
    if (Dwarf_Block block; dwarf_formblock(&attribute, &block) == 0)
        return {reinterpret_cast<const char*>(block.data), block.length};
    if (const char* text = dwarf_formstring(&attribute)) return {text, std::strlen(text) + 1};
    const auto number = constant_in(attribute);
    if (!number) throw not_understood();
    const bool is_negative = *number < 0 && attribute.form != DW_FORM_udata;
    return std::string(bytes_of(*number)).append(sizeof *number, is_negative ? '\xff' : '\0');
}

}  // namespace

const SourcePlace* NativeFrame::place() const {
    const SourcePlace* found = address != 0 ? file.binary->source().place_at(address) : nullptr;
    return found != nullptr && !found->calls.empty() ? found : nullptr;
}

Storage NativeFrame::locate(Dwarf_Attribute attribute, std::optional<Address> object) const {
    return LocationMachine(*this, attribute, object).storage();
}

Storage NativeFrame::locate(Dwarf_Die variable) const {
    if (const auto location = attribute_of(variable, DW_AT_location)) return locate(*location);
    const auto constant = attribute_of(variable, DW_AT_const_value);
    if (!constant) throw Unavailable::optimised_out();
    const std::string bytes = bytes_of_constant(*constant);
    Storage storage;
    storage.add_piece(bytes, bytes.size());
    return storage;
}

std::optional<std::int64_t> NativeFrame::number(Dwarf_Die entry, unsigned attribute,
                                                std::optional<Address> object) const {
    const auto found = attribute_of(entry, attribute);
    if (!found) return std::nullopt;
    if (const auto constant = constant_in(*found)) return constant;
    if (const auto variable = referent_of(entry, attribute)) return whole_value_of(*this, *variable);
    return static_cast<std::int64_t>(LocationMachine(*this, *found, object).value());
}

bool has_users_code(std::string_view path) {
    const bool is_toolchains =
        starts_with_one_of(file_name(path),
                           "libm.so libmvec.so libdl.so librt.so libutil.so libresolv.so libnss_ "
                           "libquadmath.so libasan.so libubsan.so libtsan.so");
    return path.starts_with('/') && !is_toolchains && !is_run_time_library(path) &&
           !is_python_plumbing(path) && !is_pytorch_library(path);
}

}  // namespace debugger_stop
