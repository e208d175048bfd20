#include "debugger_stop/model/expression.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <span>

#include "debugger_stop/base/error.hpp"
#include "debugger_stop/base/text.hpp"

namespace debugger_stop {
namespace {

struct Spelling {
    std::string_view text;
    Operator operation;
    int precedence = 0;
};

constexpr int loosest = -1;
constexpr int precedence_of_not = 3;
constexpr int precedence_of_prefixes = 12;

/// Each comes before those that it begins with. As in Python, `a & 1 == 0` tests a bit.
constexpr Spelling infixes[]{
    {".eqv.", Operator::equal, 0},
    {".neqv.", Operator::unequal, 0},
    {"||", Operator::logical_or, 1},
    {"or", Operator::logical_or, 1},
    {".or.", Operator::logical_or, 1},
    {"&&", Operator::logical_and, 2},
    {"and", Operator::logical_and, 2},
    {".and.", Operator::logical_and, 2},
    {"<<", Operator::shift_left, 8},
    {">>", Operator::shift_right, 8},
    {"**", Operator::power, 13},
    {"==", Operator::equal, 4},
    {".eq.", Operator::equal, 4},
    {"!=", Operator::unequal, 4},
    {"/=", Operator::unequal, 4},
    {".ne.", Operator::unequal, 4},
    {"<=", Operator::less_or_equal, 4},
    {".le.", Operator::less_or_equal, 4},
    {">=", Operator::greater_or_equal, 4},
    {".ge.", Operator::greater_or_equal, 4},
    {"<", Operator::less, 4},
    {".lt.", Operator::less, 4},
    {">", Operator::greater, 4},
    {".gt.", Operator::greater, 4},
    {"|", Operator::bit_or, 5},
    {"^", Operator::bit_xor, 6},
    {"&", Operator::bit_and, 7},
    {"@", Operator::repeat, 9},
    {"+", Operator::add, 10},
    {"-", Operator::subtract, 10},
    {"*", Operator::multiply, 11},
    {"/", Operator::divide, 11},
    {"%", Operator::remainder, 11},
};

constexpr Spelling prefixes[]{
    {"-", Operator::negate, precedence_of_prefixes},     {"!", Operator::logical_not, precedence_of_prefixes},
    {"~", Operator::complement, precedence_of_prefixes}, {"*", Operator::dereference, precedence_of_prefixes},
    {"&", Operator::address_of, precedence_of_prefixes}, {"not", Operator::logical_not, precedence_of_not},
    {".not.", Operator::logical_not, precedence_of_not},
};

constexpr Spelling built_in_functions[]{
    {"isnan", Operator::is_nan},
    {"std::isnan", Operator::is_nan},
    {"ieee_is_nan", Operator::is_nan},
    {"isinf", Operator::is_infinite},
    {"std::isinf", Operator::is_infinite},
    {"abs", Operator::absolute},
    {"fabs", Operator::absolute},
    {"std::abs", Operator::absolute},
    {"size", Operator::size},
    {"len", Operator::length},
    {"mod", Operator::remainder},
};

bool is_in_a_name(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$' || (c & 0x80) != 0;
}

class Parser {
public:
    Parser(std::string_view text, bool percent_is_member)
        : text_(text), rest_(text), percent_is_member_(percent_is_member) {}

    Expression parse() {
        Expression whole = operation(loosest);
        if (take("=")) fail("nothing can be assigned; compare with ==");
        if (!trim(rest_).empty()) expected("an operator");
        return whole;
    }

private:
    using Kind = Expression::Kind;
    static constexpr int deepest = 64;

    [[noreturn]] void fail(std::string_view cause) const { throw Error("{}: {}", in_quotes(text_), cause); }

    [[noreturn]] void expected(std::string_view what) const {
        fail(fmt::format("{} is missing {}", what,
                         trim(rest_).empty() ? "at the end" : "before " + in_quotes(trim(rest_))));
    }

    bool sees(std::string_view token) {
        rest_ = trim(rest_);
        const bool splits_a_name =
            is_in_a_name(token.back()) && rest_.size() > token.size() && is_in_a_name(rest_[token.size()]);
        const std::string_view ahead = rest_.substr(0, token.size());
        return !splits_a_name && (token.starts_with('.') ? lower_case(ahead) == token : ahead == token);
    }

    bool take(std::string_view token) { return sees(token) && (rest_.remove_prefix(token.size()), true); }

    void require(std::string_view token) {
        if (!take(token)) expected(in_quotes(token));
    }

    const Spelling* next_of(std::span<const Spelling> spellings) {
        const auto found =
            std::ranges::find_if(spellings, [this](const Spelling& one) { return sees(one.text); });
        return found != spellings.end() ? &*found : nullptr;
    }

    /// Takes the operators that bind more tightly than `least`.
    Expression operation(int least) {
        if (++depth_ > deepest) fail(fmt::format("it is nested more than {} deep", deepest));
        Expression left;
        if (const Spelling* prefix = next_of(prefixes)) {
            take(prefix->text);
            left = {Kind::operation, "", {}, prefix->operation};
            left.operands.push_back(operation(prefix->precedence));
        } else {
            left = with_suffixes(operand());
        }
        for (const Spelling* infix = nullptr;
             (infix = next_of(infixes)) != nullptr && infix->precedence > least;) {
            take(infix->text);
            left = around(std::move(left), {Kind::operation, "", {}, infix->operation});
            left.operands.push_back(
                operation(infix->precedence - (infix->operation == Operator::power ? 1 : 0)));
        }
        --depth_;
        return left;
    }

    static Expression around(Expression inner, Expression outer) {
        outer.operands.push_back(std::move(inner));
        return outer;
    }

    Expression with_suffixes(Expression value) {
        while (true) {
            if (take("->") || (percent_is_member_ && take("%")) ||
                (next_of(infixes) == nullptr && take("."))) {
                value = around(std::move(value), {Kind::member, name()});
                if (value.text == "size" && take("()"))
                    value = {Kind::operation, "", std::move(value.operands), Operator::size};
            } else if (const bool is_square = take("["); is_square || take("(")) {
                if (sees(")")) fail("no function of the program can be called");
                value = around(std::move(value), {Kind::subscript});
                do value.operands.push_back(subscript());
                while (take(","));
                require(is_square ? "]" : ")");
            } else {
                return value;
            }
        }
    }

    Expression subscript() {
        Expression first = sees(":") ? Expression() : operation(loosest);
        if (!take(":")) return first;
        Expression range = around(std::move(first), {Kind::range});
        range.operands.push_back(sees(",") || sees("]") || sees(")") ? Expression() : operation(loosest));
        if (sees(":")) fail("a range cannot have a stride");
        return range;
    }

    std::string name() {
        std::string found;
        do {
            rest_ = trim(rest_);
            const auto size =
                static_cast<std::size_t>(std::ranges::find_if_not(rest_, is_in_a_name) - rest_.begin());
            if (size == 0 || std::isdigit(static_cast<unsigned char>(rest_[0])) != 0) expected("a name");
            found.append(found.empty() ? "" : "::").append(rest_.substr(0, size));
            rest_.remove_prefix(size);
        } while (take("::"));
        return found;
    }

    Expression operand() {
        take("+");
        if (take("(")) {
            Expression inner = operation(loosest);
            require(")");
            if (inner.kind == Kind::name &&
                is_one_of(inner.text, "int long unsigned float double char size_t"))
                fail("there are no casts");
            return inner;
        }
        if (take("$rank") || take("$_rank")) return {Kind::rank};
        if (take("true") || take("True") || take(".true.")) return {.kind = Kind::number, .number = true};
        if (take("false") || take("False") || take(".false.")) return {.kind = Kind::number, .number = false};
        if (take("nullptr") || take("NULL")) return {.kind = Kind::number, .number = Whole{0}};
        if (sees("\"") || sees("'")) return string();
        if (rest_.find_first_of("0123456789") == (rest_.starts_with('.') ? 1 : 0))
            return {.kind = Kind::number, .number = number()};
        if (rest_.starts_with('$')) fail("the only variable with a $ is $rank");
        if (rest_.empty() || !is_in_a_name(rest_[0])) expected("a value");

        Expression variable{Kind::name, name()};
        const auto* function =
            std::ranges::find(built_in_functions, lower_case(variable.text), &Spelling::text);
        if (function == std::end(built_in_functions) || !take("(")) return variable;
        Expression call = around(operation(loosest), {Kind::operation, "", {}, function->operation});
        if (function->operation == Operator::remainder) {
            require(",");
            call.operands.push_back(operation(loosest));
        }
        if (sees(",")) fail(fmt::format("{} takes no further argument", function->text));
        require(")");
        return call;
    }

    Expression string() {
        const char quote = rest_[0];
        Expression literal{Kind::string};
        for (rest_.remove_prefix(1); !rest_.starts_with(quote); rest_.remove_prefix(1)) {
            const bool is_escaped = rest_.starts_with('\\');
            if (is_escaped) rest_.remove_prefix(1);
            if (rest_.empty()) expected("the closing quote");
            const std::size_t control =
                is_escaped ? std::string_view("nt0").find(rest_[0]) : std::string_view::npos;
            literal.text += control != std::string_view::npos ? "\n\t"[control] : rest_[0];
        }
        rest_.remove_prefix(1);
        return literal;
    }

    /// Also 0x1f, 1e-3, 1.5f and 10UL, and Fortran's 1.0d0 and 1.0_dp.
    Number number() {
        const std::string_view typed = rest_;
        const bool is_hexadecimal = lower_case(rest_.substr(0, 2)) == "0x";
        std::string digits;
        for (; !rest_.empty(); rest_.remove_prefix(1)) {
            const char c = rest_[0];
            const bool is_exponents_sign = (c == '+' || c == '-') && !is_hexadecimal && digits.ends_with('e');
            if (!is_in_a_name(c) && !is_exponents_sign && (c != '.' || next_of(infixes) != nullptr)) break;
            const char lower = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
            digits += lower == 'd' && !is_hexadecimal ? 'e' : lower;
        }
        // A kind starts with a letter, or is one or two digits. Python has 1_000.
        if (const std::size_t kind = digits.rfind('_');
            kind != std::string::npos &&
            (digits.size() - kind <= 3 ||
             std::isalpha(static_cast<unsigned char>(digits[digits.find('_') + 1])) != 0))
            digits.erase(digits.find('_'));
        std::erase(digits, '_');
        const std::string_view bare = std::string_view(digits).substr(0, digits.find_last_not_of("ul") + 1);
        if (const auto whole =
                parse_number<std::uint64_t>(bare.substr(is_hexadecimal ? 2 : 0), is_hexadecimal ? 16 : 10))
            return Whole{*whole};
        double real = 0;
        const auto [end, error] = std::from_chars(bare.begin(), bare.end(), real);
        const std::string_view suffix(end, bare.end());
        if (error != std::errc{} || (!suffix.empty() && suffix != "f"))
            fail(in_quotes(typed.substr(0, typed.size() - rest_.size())) + " is not a number");
        return suffix.empty() ? Number(real) : Number(static_cast<float>(real));
    }

    std::string_view text_;
    std::string_view rest_;
    bool percent_is_member_;
    int depth_ = 0;
};

}  // namespace

std::vector<std::string> Expression::names() const {
    if (kind == Kind::name) return {text};
    std::vector<std::string> all;
    for (const Expression& operand : operands) all.append_range(operand.names());
    return all;
}

TypedExpression::TypedExpression(std::string_view text) : text_(trim(text)) {
    if (text_.empty()) throw Error("the expression is empty");
    if (text_.size() > longest) throw Error("the expression is longer than {} bytes", longest);
    readings_.push_back(Parser(text_, false).parse());
    try {
        if (text_.contains('%')) readings_.push_back(Parser(text_, true).parse());
    } catch (const Error&) {  // Such as `i % 2`.
    }
}

std::vector<const Expression*> TypedExpression::readings(bool is_fortran) const {
    std::vector<const Expression*> ordered;
    for (const Expression& reading : readings_)
        ordered.insert(is_fortran ? ordered.begin() : ordered.end(), &reading);
    return ordered;
}

bool is_infix_operator(std::string_view word) {
    return std::ranges::contains(infixes, lower_case(word), &Spelling::text);
}

}  // namespace debugger_stop
