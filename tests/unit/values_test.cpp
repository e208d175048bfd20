#include "debugger_stop/formats/values.hpp"

#include "debugger_stop/analysis/value_fold.hpp"
#include "debugger_stop/base/text.hpp"
#include "debugger_stop/inspect/values/evaluator.hpp"
#include "debugger_stop/inspect/values/show_value.hpp"
#include "debugger_stop/model/breakpoint_spec.hpp"
#include "sdebug/commands/words.hpp"
#include "tests/unit/unit.hpp"

namespace debugger_stop {
namespace {

/// On rank 5, where `n` is 7 and there is no other variable.
std::string calculated(const std::string& text, bool is_python = false) try {
    const Evaluator evaluator{[](const std::string& name) {
                                  return name == "n" ? Value(Number(Whole{7})) : throw Error("no {}", name);
                              },
                              5, is_python};
    return show(evaluator.value_of(*TypedExpression(text).readings(false).front()), Length::full).text;
} catch (const Error& error) {
    return error.what();
}

TEST(Expressions, HaveTheUsualPrecedenceAndTheSpellingsOfEachLanguage) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"1 + 2 * 3 - 4 / 3", "6"},
        {"-2 ** 2 + 2**3**2", "508"},
        {"n%4 + mod(n, 2)", "4"},
        {"$rank & 1 == 1", "true"},
        {"1.5d0 + 1e-1", "1.6"},
        {"0.1f", "0.1"},
        {"1.5_dp + 2_8 + 1_000", "1003.5"},
        {".false. .eqv. .false. .or. .true.", "false"},
        {"0x1F + 10UL", "41"},
        {"3.eq.n .OR. .not. n /= 7", "true"},
        {"not n < 3 and True", "true"},
        {"false && 1 / 0", "false"},
        {"isnan(0.0 / 0)", "true"},
        {"-1 / 0.0", "-inf"},
        {"18446744073709551615 + 1", "18446744073709551616"},
        {"'ab' < \"b\"", "true"},
        {"len('a\\n')", "2"},
        {"abs(-n) << 2", "28"},
    };
    for (const auto& [text, value] : cases) EXPECT_EQ(calculated(text), value) << text;
    EXPECT_EQ(calculated("n / 2", true), "3.5");
    EXPECT_EQ(calculated("-n % 3", true), "2");
}

TEST(Expressions, ThatAreWrongSayWhatIsAndWhere) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {" ", "is empty"},
        {"n +", "a value is missing at the end"},
        {"a[1", "']' is missing"},
        {"n n", "an operator is missing before 'n'"},
        {"n = 1", "compare with =="},
        {"f()", "can be called"},
        {"1.2.3", "is not a number"},
        {"'a", "closing quote"},
        {"$pc", "$rank"},
        {"1.0d0x", "'1.0d0x' is not a number"},
        {"u(1:5:2)", "stride"},
        {"size(u, 1)", "no further argument"},
        {"(int)n", "no casts"},
        {"n / 0", "division by zero"},
        {"2 ** 999", "too large"},
        {"1.5 & 1", "whole numbers"},
        {std::string(100, '(') + "1", "nested"},
        {std::string(1001, '1'), "longer than 1000"},
    };
    for (const auto& [text, cause] : cases) EXPECT_THAT(calculated(text), HasSubstr(cause)) << text;
}

TEST(Expressions, OfRandomTokensGiveAValueOrAnError) {
    std::mt19937 random = seeded_random();
    const std::vector<std::string_view> tokens = split(
        "n 0 -1 64 1.5 9223372036854775807 ( ) [ ] : , + - * / % ** << >> & ! ~ < == . -> @ 'a' abs( size( "
        "$rank",
        " ");
    std::size_t numbers = 0;
    for (int i = 0; i < 5000; ++i) {
        std::string text;
        for (auto count = random() % 6; count-- > 0;)
            text += std::string(tokens[random() % tokens.size()]) + ' ';
        const std::string result = calculated(text);
        EXPECT_THAT(result, Not(IsEmpty())) << text;
        numbers += parse_number<std::int64_t>(result) ? 1 : 0;
    }
    EXPECT_GT(numbers, 100);
}

TEST(Places, AreFunctionsOrLinesAsPeopleWriteThem) {
    for (const auto& [typed, meant] : {std::pair("ns::Grid::step", "ns::Grid::step"),
                                       {" ./src/heat.c:11 ", "src/heat.c:11"},
                                       {"heat.c:11:5:", "heat.c:11"}})
        EXPECT_EQ(BreakpointSpec::parse(typed).location(), meant);
    for (const char* typed : {"11", "heat.c:", "heat.c:0", ":3", "heat.c:relax"})
        EXPECT_THAT(error_of([&] { BreakpointSpec::parse(typed); }), HasSubstr("such as heat.c:11"));
    EXPECT_THAT(error_of([] { BreakpointSpec::parse("train.py:3"); }), HasSubstr("not at a line of Python"));
}

TEST(ShellLines, KeepAnExpressionWholeWithOrWithoutQuotes) {
    const auto words = [](std::string_view line) { return with_expressions_joined(split_line(line)); };
    EXPECT_THAT(words("print a + b 'c - d' *p u(1, 2)  # why"),
                ElementsAre("print", "a + b", "c - d", "*p", "u(1, 2)"));
    EXPECT_THAT(words(R"(c --to f --if name == "a b" && d['k'] -t 5)"),
                ElementsAre("c", "--to", "f", "--if", R"(name == "a b" && d['k'])", "-t", "5"));
    EXPECT_THAT(words("c --if='i == 3' --to=f"), ElementsAre("c", "--if=i == 3", "--to=f"));
    EXPECT_THAT(split_expressions("a,u(1,2),',',b"), ElementsAre("a", "u(1,2)", "','", "b"));
    EXPECT_THAT(error_of([&] { words("print 'a"); }), HasSubstr("closing quote"));
}

/// `value_of` takes each rank.
template <typename ValueOf>
std::vector<ValueGroup> groups_of(Rank count, ValueOf value_of) {
    std::vector<ValueGroup> groups;
    for (Rank rank = count; rank-- > 0;) groups.push_back({value_of(rank), RankSet::only(rank)});
    return merged(groups);
}

TEST(Folding, ManyNumbersAreARangeApartFromNanInfinitiesAndOutliers) {
    const auto groups = groups_of(100, [](Rank rank) {
        const std::map<Rank, std::string> odd{{3, "nan"}, {4, "-inf"}, {50, "1e+30"}, {51, "-4000"}};
        return ValueText{odd.contains(rank) ? odd.at(rank) : fmt::format("{}.5", rank),
                         ValueText::Kind::number};
    });
    EXPECT_EQ(values_in_one_line(groups),
              "0.5 to 99.5 on ranks 0-2,5-49,52-99; -4000 on rank 51; 1e+30 on rank 50; nan on rank 3; -inf "
              "on rank 4");
}

TEST(Folding, AnArrayWithANanIsNamedAmongManyOthers) {
    const auto groups = groups_of(100, [](Rank rank) {
        return rank == 70 ? ValueText{"{nan}", ValueText::Kind::has_nan}
                          : ValueText{fmt::format("{{{}}}", rank)};
    });
    EXPECT_EQ(values_in_one_line(groups),
              "99 different values, such as {0} on ranks 0-69,71-99; {nan} on rank 70");
}

TEST(Folding, KeepsEachRankInExactlyOneOfAFewRows) {
    std::mt19937 random = seeded_random();
    for (int round = 0; round < 100; ++round) {
        const Rank count = 1 + random() % 300;
        const auto variety = 1 + random() % 200;
        const auto groups = groups_of(count, [&](Rank) {
            const auto number = random() % variety;
            return ValueText{fmt::format("{}", number % 7 == 0 ? number * 100'000 : number),
                             static_cast<ValueText::Kind>(round % 2 == 0 ? 1 : number % 4)};
        });
        const std::vector<FoldedValue> rows = fold_values(groups, 8);
        RankSet seen;
        for (const FoldedValue& row : rows) {
            EXPECT_FALSE(seen.overlaps(row.ranks));
            seen.insert(row.ranks);
        }
        EXPECT_EQ(seen, RankSet::first(count));
        EXPECT_LE(rows.size(), 31);
    }
}

}  // namespace
}  // namespace debugger_stop
