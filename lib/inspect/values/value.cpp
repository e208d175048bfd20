#include "debugger_stop/inspect/values/value.hpp"

#include <algorithm>
#include <ranges>

#include "arrays.hpp"
#include "containers.hpp"
#include "debugger_stop/base/text.hpp"
#include "python_values.hpp"

namespace debugger_stop {
namespace {

/// Of bases, and of references to references. Only damaged DWARF has more.
constexpr int deepest_type = 32;

std::size_t length_of_string(const Type& type, std::optional<Address> object) {
    const NativeFrame& frame = type.frame();
    const auto length = attribute_of(type.entry(), DW_AT_string_length);
    const auto size = constant_of(type.entry(), DW_AT_byte_size);
    if (!length && !size) throw Unavailable("a string whose length is optimised out");
    if (!length) return *size;
    if (referent_of(type.entry(), DW_AT_string_length))
        return *frame.number(type.entry(), DW_AT_string_length, object);
    const auto width = constant_of(type.entry(), DW_AT_string_length_byte_size);
    return frame.locate(*length, object)
        .read_word(*frame.memory, width.value_or(size.value_or(sizeof(Address))));
}

Number read_number(const Object& object) {
    const NumberFormat format = object.type.format();
    if (object.bit_count == 0) return format.decode(object.storage.read(object.memory(), format.size));
    const std::size_t size = (object.first_bit + object.bit_count + 7) / 8;
    const auto all = std::get<Whole>(NumberFormat{NumberFormat::Kind::unsigned_whole, size}.decode(
        object.storage.read(object.memory(), size)));
    const Whole range = Whole{1} << object.bit_count;
    const Whole bits = all >> object.first_bit & (range - 1);
    if (format.kind == NumberFormat::Kind::boolean) return bits != 0;
    return format.kind == NumberFormat::Kind::signed_whole && bits >= range / 2 ? bits - range : bits;
}

Object referred(Object object) {
    for (int depth = 0; object.type.kind() == Type::Kind::reference && depth < deepest_type; ++depth) {
        const Address address = object.storage.read_word(object.memory());
        if (address == 0 && is_fortran(object.type.entry()))
            throw Unavailable("not allocated, not associated or not present");
        object = {object.type.target(), Storage(address)};
    }
    return object;
}

/// The parts that lead to a member, innermost first. Empty if there is none.
std::vector<RecordPart> path_to_member(const Type& record, std::string_view name, int depth = 0) {
    const std::vector<RecordPart> parts = parts_of(record.completed());
    const std::string wanted = is_fortran(record.entry()) ? lower_case(name) : std::string(name);
    for (const RecordPart& part : parts) {
        if (!part.is_base && part.name == wanted) return {part};
    }
    // A static member is no part of the object, and hides those of the bases.
    if (std::ranges::any_of(entries_in(record.completed().entry()), [&](Dwarf_Die entry) {
            return is_declaration(entry) && tag_of(entry) != DW_TAG_subprogram && text_of(entry) == name;
        }))
        return {};
    for (const RecordPart& part : parts) {
        const Type type = Type::of(part.entry, record.frame());
        // gfortran makes the parent type a first member of that name.
        const bool lends_members =
            part.is_base || part.name.empty() || (is_fortran(part.entry) && part.name == type.name());
        if (!lends_members || type.kind() != Type::Kind::record || depth == deepest_type) continue;
        try {
            if (std::vector<RecordPart> path = path_to_member(type, name, depth + 1); !path.empty()) {
                path.push_back(part);
                return path;
            }
        } catch (const Unavailable&) {  // A base from a library with no debug information.
        }
    }
    return {};
}

Object member_of_record(Object record, std::string_view name) {
    const std::vector<RecordPart> path = path_to_member(record.type, name);
    if (path.empty()) {
        std::vector<std::string> names;
        for (const RecordPart& part : parts_of(record.type.completed())) names.emplace_back(part.name);
        throw Error("{} has no member {}{}",
                    record.type.name().empty() ? "the structure" : shortened(record.type.name(), 100), name,
                    suggestion(name, names));
    }
    for (const RecordPart& part : std::views::reverse(path)) record = part_of(record, part);
    return record;
}

}  // namespace

std::vector<RecordPart> parts_of(const Type& record) {
    std::vector<RecordPart> parts;
    for (const Dwarf_Die& entry : entries_in(record.entry())) {
        if (tag_of(entry) == DW_TAG_inheritance)
            parts.push_back({Type::of(entry, record.frame()).name(), true, entry});
        if (tag_of(entry) == DW_TAG_member && !is_declaration(entry))
            parts.push_back({text_of(entry), false, entry});
    }
    return parts;
}

Object part_of(const Object& record, const RecordPart& part) {
    const NativeFrame& frame = record.type.frame();
    Object member{Type::of(part.entry, frame), record.storage};
    if (const auto offset = constant_of(part.entry, DW_AT_data_member_location)) {
        member.storage = record.storage + static_cast<std::int64_t>(*offset);
    } else if (const auto place = attribute_of(part.entry, DW_AT_data_member_location)) {  // A virtual base.
        if (!record.storage.address()) throw Unavailable::optimised_out();
        member.storage = frame.locate(*place, record.storage.address());
    }

    member.bit_count = std::min<Dwarf_Word>(constant_of(part.entry, DW_AT_bit_size).value_or(0), 64);
    auto first_bit = static_cast<std::int64_t>(constant_of(part.entry, DW_AT_data_bit_offset).value_or(0));
    // Up to DWARF 4 it is counted from the most significant bit of the field's container.
    if (const auto from_top = constant_of(part.entry, DW_AT_bit_offset))
        first_bit = static_cast<std::int64_t>(
            8 * constant_of(part.entry, DW_AT_byte_size).value_or(member.type.format().size) - *from_top -
            member.bit_count);
    member.storage = member.storage + (first_bit >> 3);
    member.first_bit = first_bit & 7;
    return member;
}

bool has_member(const Type& record, std::string_view name) try {
    return record.kind() == Type::Kind::record && !path_to_member(record, name).empty();
} catch (const Unavailable&) {
    return false;
}

std::int64_t size_of(const Type& type) {
    if (type.kind() == Type::Kind::pointer || type.kind() == Type::Kind::reference) return sizeof(Address);
    if (type.kind() == Type::Kind::string) return static_cast<std::int64_t>(length_of_string(type, {}));
    if (type.kind() == Type::Kind::array) {
        const Array array = array_in({type, Storage()});
        return array.count() * size_of(array.element);
    }
    if (type.kind() == Type::Kind::record && is_declaration(type.entry()) && is_standard_string(type))
        return 4 * sizeof(Address);
    const auto size =
        type.entry().addr != nullptr ? constant_of(type.completed().entry(), DW_AT_byte_size) : std::nullopt;
    if (!size) throw Error("the size of {} is not known", type.name().empty() ? "its type" : type.name());
    return static_cast<std::int64_t>(*size & INT32_MAX);
}

Value plain(Value value) {
    if (const auto* python = std::get_if<PythonValue>(&value)) return plain_python_value(*python);
    if (!std::holds_alternative<Object>(value)) return value;
    Object object = referred(std::get<Object>(std::move(value)));
    switch (object.type.kind()) {
        case Type::Kind::number: return read_number(object);
        case Type::Kind::pointer:
            return Pointer{object.type.target(), object.storage.read_word(object.memory())};
        case Type::Kind::array: return array_in(object);
        case Type::Kind::string: {
            String string = string_at(object.memory(), object.storage,
                                      length_of_string(object.type, object.storage.address()));
            string.is_padded = true;
            string.start.erase(string.start.find_last_not_of(' ') + 1);
            return string;
        }
        case Type::Kind::record:
            if (object.type.name().starts_with("__class_") && has_member(object.type, "_data"))
                return plain(member_of_record(object, "_data"));
            return contents_of(object).value_or(object);
        case Type::Kind::character:
        case Type::Kind::enumeration:
        case Type::Kind::complex: return object;
        default:
            throw Unavailable("of the type {}, which cannot be shown",
                              object.type.name().empty() ? "of a function" : object.type.name());
    }
}

std::optional<Number> number_in(const Value& value) {
    if (const auto* number = std::get_if<Number>(&value)) return *number;
    if (const auto* pointer = std::get_if<Pointer>(&value)) return Whole{pointer->address};
    const auto* object = std::get_if<Object>(&value);
    if (object == nullptr ||
        (object->type.kind() != Type::Kind::character && object->type.kind() != Type::Kind::enumeration))
        return std::nullopt;
    return read_number(*object);
}

std::optional<String> string_in(const Value& value) {
    if (const auto* string = std::get_if<String>(&value)) return *string;
    if (const auto* object = std::get_if<Object>(&value);
        object != nullptr && object->type.kind() == Type::Kind::character)
        return string_at(object->memory(), object->storage, 1);

    String string;
    if (const auto* pointer = std::get_if<Pointer>(&value);
        pointer != nullptr && pointer->target.kind() == Type::Kind::character) {
        string.start = pointer->target.frame().memory->text_at(pointer->address);
        Storage(pointer->address).read(*pointer->target.frame().memory, 1);
    } else if (const auto* array = std::get_if<Array>(&value);
               array != nullptr && array->element.kind() == Type::Kind::character &&
               array->dimensions.size() == 1 && array->dimensions.front().stride == 1) {
        const std::size_t count = array->count();
        if (count > 0)
            string.start =
                array->first.read(*array->element.frame().memory, std::min(count, String::longest + 1));
        string.start.resize(std::min(string.start.find('\0'), string.start.size()));
    } else {
        return std::nullopt;
    }
    string.length = string.start.size();
    string.start.resize(std::min(string.length, String::longest));
    return string;
}

std::optional<std::pair<Number, Number>> complex_in(const Value& value) {
    const auto* object = std::get_if<Object>(&value);
    if (object == nullptr || object->type.kind() != Type::Kind::complex) return std::nullopt;
    const NumberFormat format = object->type.format();
    const std::string bytes = object->storage.read(object->memory(), 2 * format.size);
    return std::pair(format.decode(bytes), format.decode(std::string_view(bytes).substr(format.size)));
}

Value member_of(const Value& whole, std::string_view name) {
    if (const auto* python = std::get_if<PythonValue>(&whole)) return python_attribute(*python, name);
    Value value = plain(whole);
    if (std::holds_alternative<Pointer>(value)) value = plain(target_of(value));
    if (const auto parts = complex_in(value); parts && is_one_of(lower_case(name), "re im real imag"))
        return lower_case(name).starts_with("re") ? parts->first : parts->second;
    // As in Fortran, a member of an array is the array of that member.
    if (auto* array = std::get_if<Array>(&value);
        array != nullptr && array->element.kind() == Type::Kind::record) {
        const Object member = member_of_record({array->element, array->first}, name);
        if (member.bit_count == 0)
            return Array{member.type, member.storage, array->dimensions, array->is_fortran};
    }
    const auto* record = std::get_if<Object>(&value);
    if (record == nullptr || record->type.kind() != Type::Kind::record)
        throw Error("only a structure can have a member {}", name);
    return member_of_record(*record, name);
}

Value target_of(const Value& pointer) {
    const Value value = plain(pointer);
    if (const auto* array = std::get_if<Array>(&value))
        return at(*array, std::array{Subscript{array->dimensions.front().lower}});
    const auto* found = std::get_if<Pointer>(&value);
    if (found == nullptr) throw Error("* needs a pointer");
    if (found->address == 0) throw Unavailable::behind_bad_pointer(0);
    return Object{found->target, Storage(found->address)};
}

Pointer address_of(const Value& value) {
    const auto* named = std::get_if<Object>(&value);
    if (named == nullptr || named->bit_count != 0)
        throw Error("only a variable, a member or an element has an address");
    const Object object = referred(*named);
    if (!object.storage.address()) throw Unavailable("not in memory");
    return {object.type, *object.storage.address()};
}

}  // namespace debugger_stop
