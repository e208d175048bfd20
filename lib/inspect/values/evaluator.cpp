#include "debugger_stop/inspect/values/evaluator.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "arithmetic.hpp"
#include "arrays.hpp"
#include "debugger_stop/inspect/values/array_summary.hpp"
#include "python_values.hpp"

namespace debugger_stop {
namespace {

Number required_number(const Value& value) {
    const auto number = number_in(value);
    if (!number)
        throw Error("a number is needed where there is {}",
                    std::holds_alternative<Array>(value) ? "an array" : "none");
    return *number;
}

std::int64_t required_index(const Value& value) {
    const Number number = required_number(plain(value));
    const Whole* whole = std::get_if<Whole>(&number);
    if (whole == nullptr) throw Error("an index or a count must be a whole number");
    return static_cast<std::int64_t>(std::clamp<Whole>(*whole, INT64_MIN, INT64_MAX));
}

Value subscripted(const Evaluator& evaluator, const Expression& expression) {
    const auto indices = expression.operands | std::views::drop(1);
    const Value whole = plain(evaluator.value_of(expression.operands.front()));
    if (const auto* python = std::get_if<PythonValue>(&whole)) {
        if (indices.size() > 1 || indices.front().kind == Expression::Kind::range)
            throw Error("a Python object takes only one index or key");
        return python_item(*python, plain(evaluator.value_of(indices.front())));
    }

    const auto index_in = [&](const Expression& part) {
        return part.kind == Expression::Kind::absent
                   ? std::nullopt
                   : std::optional(required_index(evaluator.value_of(part)));
    };
    std::vector<Subscript> subscripts;
    for (const Expression& index : indices) {
        subscripts.push_back(index.kind == Expression::Kind::range
                                 ? Subscript{index_in(index.operands[0]), index_in(index.operands[1]), true}
                                 : Subscript{index_in(index)});
    }
    if (const auto* array = std::get_if<Array>(&whole)) return at(*array, subscripts);
    const auto* pointer = std::get_if<Pointer>(&whole);
    if (pointer == nullptr) throw Error("only an array, a vector or a pointer has elements");
    if (pointer->address == 0) throw Unavailable::behind_bad_pointer(0);
    return at(array_at(*pointer, {}), subscripts);
}

Number size_in(const Value& value, Operator operation) {
    if (const auto* array = std::get_if<Array>(&value))
        return Whole{operation == Operator::length && array->element.kind() == Type::Kind::string
                         ? size_of(array->element)
                         : array->count()};
    if (const auto* python = std::get_if<PythonValue>(&value)) return Whole{python_length(*python)};
    const auto string = string_in(value);
    if (!string) throw Error("only an array, a vector or a string has a size");
    return Whole{string->length};
}

Value unary(Operator operation, const Value& operand) {
    if (operation == Operator::dereference) return target_of(operand);
    if (operation == Operator::address_of) return address_of(operand);
    const Value value = plain(operand);
    if (operation == Operator::size || operation == Operator::length) return size_in(value, operation);
    if (const auto* array = std::get_if<Array>(&value); array != nullptr && operation == Operator::is_nan) {
        if (const auto numbers = NumberArray::of(*array))
            return Number(numbers->summary().kind == ValueText::Kind::has_nan);
    }
    const auto parts = complex_in(value);
    if (!parts || operation == Operator::negate || operation == Operator::complement)
        return calculate(operation, required_number(value));
    if (operation == Operator::absolute)
        return Number(static_cast<double>(std::hypot(as_real(parts->first), as_real(parts->second))));
    return Number(is_true(calculate(operation, parts->first)) ||
                  is_true(calculate(operation, parts->second)));
}

Value binary(Operator operation, const Value& left, const Value& right, bool is_python) {
    if (std::holds_alternative<String>(left) || std::holds_alternative<String>(right)) {
        auto one = string_in(left);
        auto other = string_in(right);
        if (!one || !other || operation < Operator::less)
            throw Error("a string can only be compared with another");
        for (String* string : {&*one, &*other}) {
            if (one->is_padded || other->is_padded)
                string->start.erase(string->start.find_last_not_of(' ') + 1);
        }
        if (one->start != other->start)
            return calculate(operation, Whole{one->start.compare(other->start)}, Whole{0}, is_python);
        if (one->is_cut() && other->is_cut())
            throw Unavailable("a comparison of strings that are too long to be read");
        return calculate(operation, one->is_cut(), other->is_cut(), is_python);
    }
    const auto* pointer = std::get_if<Pointer>(&left);
    if (pointer == nullptr || (operation != Operator::add && operation != Operator::subtract))
        return calculate(operation, required_number(left), required_number(right), is_python);

    const Address size = std::max<std::int64_t>(size_of(pointer->target), 1);
    if (const auto* other = std::get_if<Pointer>(&right); other != nullptr && operation == Operator::subtract)
        return Number((Whole{pointer->address} - other->address) / size);
    const Address distance = size * required_index(right);
    return Pointer{pointer->target, pointer->address + (operation == Operator::add ? distance : -distance)};
}

/// A float that is shown as 0.1 is to equal 0.1.
void round_for(Value& constant, const Value& other) {
    auto* number = std::get_if<Number>(&constant);
    const auto* others = std::get_if<Number>(&other);
    if (number != nullptr && others != nullptr && std::holds_alternative<double>(*number) &&
        std::holds_alternative<float>(*others))
        *number = static_cast<float>(std::get<double>(*number));
}

Value operated(const Evaluator& evaluator, const Expression& expression) {
    const Expression& first = expression.operands.front();
    const Expression& last = expression.operands.back();
    switch (expression.operation) {
        case Operator::logical_not: return Number(!evaluator.holds(first));
        case Operator::logical_and: return Number(evaluator.holds(first) && evaluator.holds(last));
        case Operator::logical_or: return Number(evaluator.holds(first) || evaluator.holds(last));
        case Operator::repeat:
            return array_at(address_of(evaluator.value_of(first)),
                            std::max<std::int64_t>(required_index(evaluator.value_of(last)), 0));
        default: break;
    }
    if (&first == &last) return unary(expression.operation, evaluator.value_of(first));
    Value left = plain(evaluator.value_of(first));
    Value right = plain(evaluator.value_of(last));
    if (expression.operation >= Operator::less) {
        if (first.names().empty()) round_for(left, right);
        if (last.names().empty()) round_for(right, left);
    }
    return binary(expression.operation, left, right, evaluator.is_python);
}

}  // namespace

Value Evaluator::value_of(const Expression& expression) const {
    switch (expression.kind) {
        case Expression::Kind::string: return String{expression.text, expression.text.size()};
        case Expression::Kind::rank: return Number(Whole{rank});
        case Expression::Kind::name: return variable(expression.text);
        case Expression::Kind::member:
            return member_of(value_of(expression.operands.front()), expression.text);
        case Expression::Kind::subscript: return subscripted(*this, expression);
        case Expression::Kind::operation: return operated(*this, expression);
        default: return expression.number;
    }
}

bool Evaluator::holds(const Expression& condition) const {
    return is_true(required_number(plain(value_of(condition))));
}

}  // namespace debugger_stop
