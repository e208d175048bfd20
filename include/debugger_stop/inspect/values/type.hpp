#pragma once

#include "debugger_stop/inspect/values/native_frame.hpp"
#include "debugger_stop/model/expression.hpp"

namespace debugger_stop {

/// How a number lies in memory.
struct NumberFormat {
    enum class Kind : std::uint8_t { boolean, signed_whole, unsigned_whole, real };
    Kind kind = Kind::signed_whole;
    std::size_t size = 0;

    Number decode(std::string_view bytes) const;
};

/// A type of the program's, without its typedefs and qualifiers. Its bounds may be variables of a frame.
class Type {
public:
    enum class Kind : std::uint8_t {
        unknown,  ///< void, a function, or one that cannot be shown.
        number,
        character,
        complex,
        enumeration,
        pointer,
        reference,  ///< Also Fortran's pointers and allocatable scalars.
        record,
        array,
        string,  ///< Fortran's.
    };

    /// The type of a variable or a member, or the one that another type is made from.
    static Type of(Dwarf_Die owner, const NativeFrame& frame);

    Type(Dwarf_Die entry, const NativeFrame& frame);

    Kind kind() const { return kind_; }
    Dwarf_Die entry() const { return entry_; }
    const NativeFrame& frame() const { return *frame_; }
    std::string_view name() const { return entry_.addr != nullptr ? text_of(entry_) : "void"; }
    Type target() const { return of(entry_, *frame_); }

    /// Of a number, a character or an enumeration, or of each part of a complex number.
    NumberFormat format() const;

    /// A unit often only declares a class. This finds it in another, or throws Unavailable.
    Type completed() const;

private:
    Kind find_kind() const;

    Dwarf_Die entry_;
    const NativeFrame* frame_;
    Kind kind_;
};

}  // namespace debugger_stop
