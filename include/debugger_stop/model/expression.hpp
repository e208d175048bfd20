// The expressions of `sdebug print` and of conditions. One grammar takes the usual spellings of C, C++,
// Fortran and Python. It has no assignment and no call of the program's functions.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace debugger_stop {

/// Wide enough for any signed or unsigned number of 64 bits, so that arithmetic does not wrap round.
__extension__ using Whole = __int128;

using Number = std::variant<bool, Whole, float, double, long double>;

enum class Operator : std::uint8_t {
    // With one operand
    negate,
    logical_not,
    complement,
    dereference,
    address_of,
    is_nan,
    is_infinite,
    absolute,
    size,
    length,  ///< The same, but for Fortran's array of strings it is that of each.
    // With two
    power,
    multiply,
    divide,
    remainder,
    add,
    subtract,
    repeat,  ///< gdb's `first@count`
    shift_left,
    shift_right,
    bit_and,
    bit_xor,
    bit_or,
    less,
    less_or_equal,
    greater,
    greater_or_equal,
    equal,
    unequal,
    logical_and,
    logical_or,
};

struct Expression {
    enum class Kind : std::uint8_t {
        absent,  ///< An end of a range that was left out.
        number,
        string,  ///< `text`
        rank,
        name,       ///< `text`, perhaps with "::" in it.
        member,     ///< `text`, of the operand.
        subscript,  ///< The first operand, at the others.
        range,      ///< A subscript from the first operand to the second.
        operation,
    };

    Kind kind = Kind::absent;
    std::string text;
    std::vector<Expression> operands;
    Operator operation = Operator::negate;
    Number number;

    /// Of the variables that it starts from.
    std::vector<std::string> names() const;
};

/// What a user has typed. `a%b` is a remainder in C and a member in Fortran, so it may have two readings.
class TypedExpression {
public:
    static constexpr std::size_t longest = 1000;

    /// Throws an error that says what is wrong, and where.
    explicit TypedExpression(std::string_view text);

    const std::string& text() const { return text_; }

    /// The likelier one for that language first.
    std::vector<const Expression*> readings(bool is_fortran) const;

private:
    std::string text_;
    std::vector<Expression> readings_;
};

/// Whether a word that stands alone is an operator between two operands.
bool is_infix_operator(std::string_view word);

}  // namespace debugger_stop
