#include "arithmetic.hpp"

#include <algorithm>
#include <cmath>
#include <format>
#include <optional>

#include "debugger_stop/inspect/values/storage.hpp"

namespace debugger_stop {
namespace {

template <typename Target>
Target as(Number number) {
    return std::visit([](auto held) { return static_cast<Target>(held); }, number);
}

bool is_real(Number number) {
    return !std::holds_alternative<bool>(number) && !std::holds_alternative<Whole>(number);
}

template <typename Operand>
std::optional<bool> compare(Operator operation, Operand left, Operand right) {
    switch (operation) {
        case Operator::less: return left < right;
        case Operator::less_or_equal: return left <= right;
        case Operator::greater: return left > right;
        case Operator::greater_or_equal: return left >= right;
        case Operator::equal: return left == right;
        case Operator::unequal: return left != right;
        default: return std::nullopt;
    }
}

template <typename Real>
Number calculate_reals(Operator operation, Real left, Real right, bool is_python) {
    if (const auto result = compare(operation, left, right)) return *result;
    switch (operation) {
        case Operator::power: return std::pow(left, right);
        case Operator::multiply: return left * right;
        case Operator::divide: return left / right;
        case Operator::remainder: {
            const Real rest = std::fmod(left, right);
            return is_python && rest != 0 && (rest < 0) != (right < 0) ? rest + right : rest;
        }
        case Operator::add: return left + right;
        case Operator::subtract: return left - right;
        default: throw Error("an operator on bits needs whole numbers");
    }
}

/// The sum of two that are within this cannot overflow.
Whole in_range(Whole number) {
    constexpr Whole largest = Whole{1} << 125;
    if (number > largest || number < -largest) throw Unavailable("too large to calculate");
    return number;
}

Whole product(Whole left, Whole right) {
    if (right != 0 && (left < 0 ? -left : left) > (Whole{1} << 125) / (right < 0 ? -right : right))
        throw Unavailable("too large to calculate");
    return left * right;
}

Whole power(Whole base, Whole exponent) {
    if (exponent < 0) throw Error("a whole number has no negative power or shift");
    if (base >= -1 && base <= 1 && exponent > 2) exponent = 2 - exponent % 2;
    Whole result = 1;
    for (; exponent > 0; --exponent) result = product(result, base);
    return result;
}

Number calculate_wholes(Operator operation, Whole left, Whole right, bool is_python) {
    if (const auto result = compare(operation, left, right)) return *result;
    if ((operation == Operator::divide || operation == Operator::remainder) && right == 0)
        throw Unavailable("a division by zero");
    in_range(left);
    in_range(right);
    switch (operation) {
        case Operator::power: return power(left, right);
        case Operator::multiply: return product(left, right);
        case Operator::divide:
            return is_python ? Number(static_cast<double>(left) / static_cast<double>(right))
                             : Number(left / right);
        case Operator::remainder: return is_python ? (left % right + right) % right : left % right;
        case Operator::add: return left + right;
        case Operator::subtract: return left - right;
        case Operator::shift_left: return product(left, power(2, right));
        case Operator::shift_right: return right < 0 ? power(2, right) : left >> std::min<Whole>(right, 127);
        case Operator::bit_and: return left & right;
        case Operator::bit_xor: return left ^ right;
        default: return left | right;
    }
}

}  // namespace

long double as_real(Number number) { return as<long double>(number); }
bool is_true(Number number) { return as_real(number) != 0; }
bool is_nan(Number number) { return std::isnan(as_real(number)); }

Number calculate(Operator operation, Number operand) {
    switch (operation) {
        case Operator::is_nan: return is_nan(operand);
        case Operator::is_infinite: return std::isinf(as_real(operand));
        case Operator::complement: return calculate(Operator::bit_xor, operand, Whole{-1}, false);
        case Operator::absolute:
            return std::signbit(as_real(operand)) ? calculate(Operator::negate, operand) : operand;
        default: return calculate(Operator::multiply, operand, Whole{-1}, false);
    }
}

/// Number lists the types so that the later of two is the one to calculate in.
Number calculate(Operator operation, Number left, Number right, bool is_python) {
    const Number& wider = left.index() > right.index() ? left : right;
    if (!is_real(wider)) return calculate_wholes(operation, as<Whole>(left), as<Whole>(right), is_python);
    if (std::holds_alternative<float>(wider))
        return calculate_reals(operation, as<float>(left), as<float>(right), is_python);
    if (std::holds_alternative<double>(wider))
        return calculate_reals(operation, as<double>(left), as<double>(right), is_python);
    return calculate_reals(operation, as_real(left), as_real(right), is_python);
}

std::string to_string(Number number) {
    if (is_nan(number)) return "nan";
    return std::visit([](auto held) { return std::format("{}", held); }, number);
}

}  // namespace debugger_stop
