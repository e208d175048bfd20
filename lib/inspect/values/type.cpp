#include "debugger_stop/inspect/values/type.hpp"

#include <bit>
#include <limits>

#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/symbols/name_index.hpp"

namespace debugger_stop {
namespace {

template <typename Value>
Value from_bytes(std::string_view bytes) {
    Value value{};
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
}

Dwarf_Die peeled(Dwarf_Die type) {
    if (type.addr == nullptr || dwarf_peel_type(&type, &type) != 0) return {};
    return referent_of(type, DW_AT_signature).value_or(type);
}

/// On x86-64, long double and a quadruple-precision number have the same size.
bool is_known_real(std::string_view name, std::size_t size) {
    constexpr bool is_quadruple = std::numeric_limits<long double>::digits == 113;
    return size == sizeof(float) || size == sizeof(double) ||
           (size == sizeof(long double) &&
            (is_quadruple || name.contains("long double") || name.ends_with("=10)")));
}

}  // namespace

Number NumberFormat::decode(std::string_view bytes) const {
    bytes = bytes.substr(0, size);
    if (kind == Kind::real) {
        return size == sizeof(float)    ? Number(from_bytes<float>(bytes))
               : size == sizeof(double) ? Number(from_bytes<double>(bytes))
                                        : Number(from_bytes<long double>(bytes));
    }
    const auto whole = from_bytes<Whole>(bytes);
    if (kind == Kind::boolean && (whole == 0 || whole == 1)) return whole == 1;
    const std::size_t unused = 8 * (sizeof(Whole) - size);
    return kind == Kind::signed_whole ? whole << unused >> unused : whole;
}

Type Type::of(Dwarf_Die owner, const NativeFrame& frame) {
    return {referent_of(owner, DW_AT_type).value_or(Dwarf_Die{}), frame};
}

Type::Type(Dwarf_Die entry, const NativeFrame& frame)
    : entry_(peeled(entry)), frame_(&frame), kind_(find_kind()) {}

Type::Kind Type::find_kind() const {
    if (entry_.addr == nullptr) return Kind::unknown;
    if (is_record_type(entry_)) return Kind::record;
    const Dwarf_Word size = constant_of(entry_, DW_AT_byte_size).value_or(0);
    const bool is_whole = std::has_single_bit(size) && size <= sizeof(Whole);
    switch (tag_of(entry_)) {
        case DW_TAG_pointer_type:
            return is_fortran(entry_) && attribute_of(entry_, DW_AT_type) ? Kind::reference : Kind::pointer;
        case DW_TAG_reference_type:
        case DW_TAG_rvalue_reference_type: return Kind::reference;
        case DW_TAG_array_type: return Kind::array;
        case DW_TAG_string_type: return Kind::string;
        case DW_TAG_enumeration_type: return is_whole ? Kind::enumeration : Kind::unknown;
        case DW_TAG_base_type: break;
        default: return Kind::unknown;
    }
    switch (constant_of(entry_, DW_AT_encoding).value_or(0)) {
        case DW_ATE_float: return is_known_real(name(), size) ? Kind::number : Kind::unknown;
        case DW_ATE_complex_float: return is_known_real(name(), size / 2) ? Kind::complex : Kind::unknown;
        case DW_ATE_signed_char:
        case DW_ATE_unsigned_char:  // Programs use `unsigned char` and `int8_t` for numbers.
            if (size == 1 && name().starts_with("char")) return Kind::character;
            [[fallthrough]];
        case DW_ATE_boolean:
        case DW_ATE_signed:
        case DW_ATE_unsigned:
        case DW_ATE_UTF: return is_whole ? Kind::number : Kind::unknown;
        default: return Kind::unknown;
    }
}

NumberFormat Type::format() const {
    if (kind_ == Kind::enumeration && target().kind() == Kind::number) return target().format();
    const Dwarf_Word size = constant_of(entry_, DW_AT_byte_size).value_or(0);
    switch (constant_of(entry_, DW_AT_encoding).value_or(DW_ATE_signed)) {
        case DW_ATE_boolean: return {NumberFormat::Kind::boolean, size};
        case DW_ATE_float: return {NumberFormat::Kind::real, size};
        case DW_ATE_complex_float: return {NumberFormat::Kind::real, size / 2};
        case DW_ATE_signed:
        case DW_ATE_signed_char: return {NumberFormat::Kind::signed_whole, size};
        default: return {NumberFormat::Kind::unsigned_whole, size};
    }
}

Type Type::completed() const {
    if (kind_ != Kind::record || !is_declaration(entry_)) return *this;
    NameIndex& names = frame_->file.binary->names();
    if (const auto scope = names.scope_of(entry_)) {
        if (const auto found = names.definition_of(*scope, name())) return {*found, *frame_};
        for (const LoadedBinary& file : frame_->space->binaries_where(has_users_code)) {
            if (const auto found = file.binary->names().definition_of(*scope, name()))
                return {*found, *frame_};
        }
    }
    throw Unavailable("of the type {}, which the debug information only declares", shortened(name(), 100));
}

}  // namespace debugger_stop
