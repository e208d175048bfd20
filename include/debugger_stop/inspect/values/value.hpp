// What an expression, or a part of one, stands for. Nothing is read before it is needed. The functions throw
// Unavailable if the program lacks a value, and Error if it has the wrong type.
#pragma once

#include <variant>

#include "debugger_stop/inspect/python/objects.hpp"
#include "debugger_stop/inspect/values/type.hpp"

namespace debugger_stop {

/// A variable, or a part of one.
struct Object {
    Type type;
    Storage storage;
    unsigned first_bit = 0;
    unsigned bit_count = 0;  ///< Of a bit field.

    MemoryCopy& memory() const { return *type.frame().memory; }
};

struct Pointer {
    Type target;
    Address address = 0;
};

struct Dimension {
    std::int64_t lower = 0;
    std::optional<std::int64_t> count;
    std::int64_t stride = 0;  ///< In bytes.
};

struct Array {
    Type element;
    Storage first;
    std::vector<Dimension> dimensions;  ///< In the order of the subscripts.
    bool is_fortran = false;

    /// Of all its elements.
    std::int64_t count() const;
};

struct String {
    /// No more of one is read.
    static constexpr std::size_t longest = TypedExpression::longest;

    std::string start;
    std::size_t length = 0;
    bool is_padded = false;  ///< Fortran's, in which blanks at the end mean nothing. `start` lacks them.

    bool is_cut() const { return start.size() == longest && length > longest; }
};

struct PythonValue {
    PythonObjects* objects = nullptr;
    Address address = 0;
};

using Value = std::variant<Number, String, Pointer, Array, Object, PythonValue>;

/// The simplest form. References are followed, and the standard library's containers are opened. What remains
/// an Object is a structure, a character, an enumeration or a complex number.
Value plain(Value value);

/// These take a plain value, and give nothing if it is of another kind. A pointer is a number too.
std::optional<Number> number_in(const Value& value);
std::optional<String> string_in(const Value& value);
std::optional<std::pair<Number, Number>> complex_in(const Value& value);

Value member_of(const Value& whole, std::string_view name);
Value target_of(const Value& pointer);
Pointer address_of(const Value& value);

/// The data members and the bases, as a structure has them. An anonymous member has no name.
struct RecordPart {
    std::string_view name;
    bool is_base = false;
    Dwarf_Die entry;
};
std::vector<RecordPart> parts_of(const Type& record);
Object part_of(const Object& record, const RecordPart& part);

/// Whether the class or one of its bases has such a member.
bool has_member(const Type& record, std::string_view name);

/// In bytes.
std::int64_t size_of(const Type& type);

}  // namespace debugger_stop
